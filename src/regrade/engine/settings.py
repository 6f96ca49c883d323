"""A run's options, checked, with the provider's defaults filled in."""

import os
import secrets
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from regrade.core.errors import RegradeError, suggestion
from regrade.core.shard import Shard
from regrade.engine.options import OPTIONS, Options
from regrade.engine.same_judge import check_calibration
from regrade.judge.provider import FUNCTION, Address, Provider, provider_for
from regrade.schedule.limits import Limits
from regrade.store.reader import LOG_NAME, AuditLog
from regrade.suite.schema import JudgeTable, ProviderName, Suite


@dataclass(frozen=True)
class Settings:
    provider: Provider
    model: str
    limits: Limits
    repeats: int
    reuse: list[Path]
    shard: Shard | None
    options: Options = field(repr=False)
    """As they were given. They can hold the key."""

    @classmethod
    def of(cls, suite: Suite, options: Options, out: Path | None = None) -> "Settings":
        """A run in `out` that is resumed keeps its price, unless the options give another."""
        if unknown := options.keys() - OPTIONS.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        provider = _provider(suite.judge, given)
        name, model = provider.name, provider.table.model or provider.default_model()
        if model is None:
            raise RegradeError(f'With provider = "{name}", set judge.model or give --model.')
        check_calibration(suite, name, model)
        if "base_url" in given and not provider.is_remote:
            raise RegradeError(f'With provider = "{name}" there is no server. Drop --base-url.')
        if given.get("repeats", 1) < 1:
            raise RegradeError("--repeats must be 1 or more.")
        shard = Shard.parse(given["shard"]) if "shard" in given else None
        shards = shard.of if shard else 1
        if 0 < given.get("concurrency", 0) < shards:
            raise RegradeError(
                f"--concurrency is shared by {shards} shards. Give {shards} or more."
            )

        limits: dict[str, Any] = {**provider.limits()}
        if out and (price := _price_so_far(out, name)) is not None:
            limits["price_usd_per_mtok"] = price
        for key in given.keys() & {limit.name for limit in fields(Limits)}:
            limits[key] = None if given[key] == "auto" else given[key]
        shared = Limits(**limits).shared_by(shards)
        if not provider.is_remote and "concurrency" not in given:  # Each shard has its own model.
            shared = replace(shared, concurrency=limits.get("concurrency"))
        reuse = given.get("reuse", ())
        folders = [reuse] if isinstance(reuse, str | os.PathLike) else reuse
        repeats = given.get("repeats", 1)
        return cls(provider, model, shared, repeats, [*map(Path, folders)], shard, options)

    @property
    def advisory(self) -> bool:
        return bool(self.options.get("advisory"))

    def accepts(self, served: str) -> bool:
        """Return True if this run may use answers from the model `served`."""
        return self.provider.accepts(self.model, served)


def _price_so_far(folder: Path, provider: str) -> float | None:
    if not (folder / LOG_NAME).is_file():
        return None
    with AuditLog(folder / LOG_NAME) as log:
        start = log.totals.start
        return start.price_usd_per_mtok if start and log.provider == provider else None


def _provider(table: JudgeTable, given: dict[str, Any]) -> Provider:
    """The suite's provider, with whatever the options change."""
    name, known = given.get("provider", table.provider), get_args(ProviderName)
    if name == FUNCTION:
        raise RegradeError("--provider: only Python can give a function. Pass it as `judge`.")
    if name not in known:
        hint = suggestion(name, known) or f" There are {', '.join(known)}."
        raise RegradeError(f'--provider: no provider is named "{name}".{hint}')
    # The suite's model is its provider's, and `answers_as` is about that model. All else holds.
    model = given.get("model") or (table.model if name == table.provider else None)
    answers_as = table.answers_as if table.model in (None, model) else None
    table = table.model_copy(update={"provider": name, "model": model, "answers_as": answers_as})
    if "judge" not in given:
        return provider_for(table, Address(given.get("base_url"), given.get("api_key")))
    if "provider" in given:
        raise RegradeError("Give `judge` or `provider`, and not both.")
    from regrade.judge.providers.function import FunctionProvider

    return FunctionProvider(table, given["judge"])


def new_run_folder() -> Path:
    """A name under runs/ that sorts by time."""
    return Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
