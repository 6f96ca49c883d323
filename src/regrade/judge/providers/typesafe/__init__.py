"""TypeSafe's Jev, or any server with the same API."""

import os

from regrade.judge.interface import ClosableJudge
from regrade.judge.provider import Address, Provider
from regrade.judge.providers.typesafe.service import DEFAULT_MODEL, MODEL_VARIABLE, SERVICE
from regrade.judge.versions import is_jev
from regrade.plan.tokens import JEV_SIZE, RequestSize

_LONG_CONTEXT_HEADER = {"typesafe-danger-zone-long-context": "true"}
_LONG_CONTEXT_SIZE = JEV_SIZE._replace(max_state_tokens=262_144, max_request_tokens=262_144)


class TypeSafeProvider(Provider):
    has_free_aliases = True  # The default, `jev-latest`, is also sent to self-hosted servers.

    def open(self, model: str, *, has_answered: bool) -> ClosableJudge:
        from regrade.judge.http import HttpJudge

        headers = _LONG_CONTEXT_HEADER if self.table.long_context else None
        return HttpJudge(*self.address, headers=headers)

    def limits(self) -> dict[str, float | None]:
        return {}

    def default_model(self) -> str:
        return os.environ.get(MODEL_VARIABLE, "").strip() or DEFAULT_MODEL

    def base_url(self) -> str:
        return SERVICE.choose_base_url(self.address.base_url)

    def resolved_address(self) -> Address:
        return Address(*SERVICE.resolve(*self.address))

    def prompt(self) -> str | None:
        return "long context" if self.table.long_context else None

    def usual_size(self) -> RequestSize:
        return _LONG_CONTEXT_SIZE if self.table.long_context else JEV_SIZE

    def usual_latency_s(self, tokens: float) -> float:
        return 0.073 + 6e-6 * tokens

    def has_independent_questions(self, served: str) -> bool:
        return is_jev(served)  # Some open models read all the questions together.


PROVIDER = TypeSafeProvider
