"""What a provider is. Each one is a module in `providers/` that defines `PROVIDER`."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import NamedTuple

from regrade.judge.interface import ClosableJudge
from regrade.judge.versions import is_alias, is_same_model
from regrade.plan.tokens import JEV_SIZE, RequestSize
from regrade.suite.schema import JudgeTable

FUNCTION = "function"
"""The provider that a run records for a Python function. A suite cannot name it."""


class Address(NamedTuple):
    """Where requests go, and with which key. None means "take it from the environment"."""

    base_url: str | None = None
    api_key: str | None = None

    def __repr__(self) -> str:
        return "Address(...)"  # Either field can hold a secret.


class Provider(ABC):
    """A kind of judge, as one run has set it up. Making one needs no key and opens nothing."""

    is_remote = True
    """True for a server: it has an address and a quota, and may answer as another model."""
    has_free_aliases = False
    """True if a name of plain words leaves the choice of the model to the server."""

    def __init__(self, table: JudgeTable, address: Address) -> None:
        self.table, self.address = table, address

    @property
    def name(self) -> str:
        """As a run records it."""
        return self.table.provider

    @abstractmethod
    def open(self, model: str, *, has_answered: bool) -> ClosableJudge:
        """Returns a judge for a model. It imports whatever is slow to load.

        `has_answered` is true if an earlier start of the run got a reply, so the setup works.
        """

    @abstractmethod
    def limits(self) -> dict[str, float | None]:
        """Returns the default of each field of `Limits` that differs from that class's own."""

    def default_model(self) -> str | None:
        """Returns the model to ask when neither the suite nor a flag names one."""
        return None

    def base_url(self) -> str | None:
        """Returns where requests would go, unchecked, or None if there is no server."""
        return None

    def resolved_address(self) -> Address:
        """Returns the address as this machine's environment fills it in, for a worker to use."""
        return Address()

    def prompt(self) -> str | None:
        """Returns a name for whatever shapes an answer besides the model, state and question.

        Answers are reused only under the same name.
        """
        return None

    def usual_size(self) -> RequestSize:
        """Returns how much a request may hold, if the suite does not say."""
        return JEV_SIZE

    def size(self) -> RequestSize:
        """Returns how much a request may hold."""
        size, window = self.usual_size(), self.table.window_tokens
        if window is None:
            return size
        most = max(window, size.max_request_tokens)
        # A model with a stated window may cut what is over it in silence, so that is never sent.
        return size._replace(max_state_tokens=window, max_request_tokens=most, most_excess=1)

    def usual_latency_s(self, tokens: float) -> float | None:
        """Returns how long a request of this size takes, or None if that is not known."""
        return None

    def accepts(self, asked: str, served: str) -> bool:
        """Returns True if a run that asked for one model may use answers from the other."""
        if not self.is_remote:
            return True
        if self.table.answers_as:
            return is_same_model(self.table.answers_as, served)
        return (self.has_free_aliases and is_alias(asked)) or is_same_model(asked, served)

    def has_independent_questions(self, served: str) -> bool:
        """Returns True if the other questions in a request cannot change this model's answer."""
        return False


def provider_for(table: JudgeTable, address: Address) -> Provider:
    """Returns the provider that a suite's [judge] table names."""
    module = import_module(f"regrade.judge.providers.{table.provider.replace('-', '_')}")
    kind: type[Provider] = module.PROVIDER
    return kind(table, address)
