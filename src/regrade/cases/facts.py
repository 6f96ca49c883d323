"""What a row says without a judge: its checks, paths, labels, group and tags."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from regrade.cases.generated_ids import fields_read_as_notes
from regrade.cases.listed_paths import listed_paths, other_listed_paths, says_no_paths
from regrade.cases.row_values import UngradableError, as_notes, as_object, as_text
from regrade.cases.rows import fields_in
from regrade.cases.state import wrappers_of
from regrade.core.canonical import digest
from regrade.core.case import Facts
from regrade.core.changed_files import changed_files
from regrade.core.diff_files import are_exact
from regrade.core.evidence import is_empty
from regrade.suite.conditions import condition
from regrade.suite.expressions import ExpressionError, expression
from regrade.suite.schema import Suite

_NO_FACTS = Facts()


class FactReader:
    """Reads the facts of each row under one suite."""

    def __init__(self, suite: Suite) -> None:
        fields, optional = suite.fields, tuple(suite.fields.optional)
        self._checks = {name: condition(text, optional) for name, text in suite.checks.items()}
        self._notes = [*map(expression, (fields.label, fields.labels, fields.group, fields.tags))]
        self._wrappers = wrappers_of(suite) or ["state"]
        self._sensitive = bool(suite.policy.sensitive_paths)
        self._keys = {"checks", "check_details", "paths", *fields_read_as_notes(fields)}

    def may_be_in(self, keys: set[str]) -> bool:
        """Return false if a row with these keys can have only the facts of its state."""
        is_computed = self._checks or not all(note.is_a_field for note in self._notes)
        return bool(is_computed) or not self._keys.isdisjoint(keys)

    def of(self, data: dict[str, Any], state: Any) -> Facts:
        """Return the facts of a row with this state, or raise UngradableError."""
        checks = own = as_object(data.get("checks"), "checks")
        for name, outcome in checks.items():
            if not isinstance(outcome, bool):
                raise UngradableError(f"checks.{name} should be true or false")
        unclear: dict[str, str] = {}
        if self._checks:
            checks, unclear = self._with_the_suites_checks(checks, data)
        details: dict[str, tuple[str, ...]] = {name: (why,) for name, why in unclear.items()}
        if "check_details" in data and all(checks.values()):
            _refuse_details_of_no_check(data["check_details"], checks)
        inputs = {}
        for name in [name for name, passed in checks.items() if not passed] if checks else ():
            if given := as_notes(data.get("check_details"), "check_details").get(name):
                details[name] = tuple(map(str, given if isinstance(given, list) else [given]))
            if name in self._checks:
                read = sorted(expression(self._checks[name].text).keys_read_in(data))
                values = [data[field] for field in read]
                # The case's own result under the same name is another cause.
                inputs[name] = digest([*values, False] if own.get(name) is False else values)[:16]
        label, labels, group, tags = [find(data) for find in self._notes]
        listed = listed_paths(data.get("paths"))
        changed = changed_files(state, listed)
        if listed is None and "paths" in data and not says_no_paths(data["paths"]):
            if self._sensitive:
                raise UngradableError('paths should be a list of texts, as in ["src/app.py"]')
            changed = changed._replace(known=False)  # A later policy may have sensitive paths.
        return Facts(
            checks,
            changed.paths,
            as_text(label),
            as_notes(labels, "labels"),
            as_text(group),
            {name: text for name, tag in as_notes(tags, "tags").items() if (text := as_text(tag))},
            changed.known,
            changed.unread,
            details,
            inputs,
            paths_exact=are_exact(state, listed, changed.paths),
            renamed_files=changed.renamed,
        )

    def of_ungradable(self, data: dict[str, Any]) -> Facts:
        """A reviewer must still be shown the row's failed checks and sensitive paths."""
        own = as_notes(data.get("checks"), "checks")
        failed = [check for check, passed in own.items() if passed is False]
        for check_name, check in self._checks.items():
            with suppress(ExpressionError):
                failed += [] if check.passes(data) else [check_name]
        paths = changed_files(data, listed_paths(data.get("paths"))).paths
        facts = Facts(dict.fromkeys(failed, False), paths, paths_known=True)
        return self.with_stray_paths(facts, data, {})

    def with_stray_paths(
        self, facts: Facts, data: dict[str, Any], near_misses: dict[str, str]
    ) -> Facts:
        """Add what a key such as `path` or `files` lists, since a policy may call it sensitive."""
        stray = list(other_listed_paths(data))
        for wrapper in self._wrappers:
            stray += other_listed_paths(fields_in(data, wrapper)) if wrapper in data else ()
        for key, meant in near_misses.items():
            value = data[key]
            is_a_patch = isinstance(value, str) and "\n" in value
            if meant == "paths" and not is_a_patch:
                stray += listed_paths(value) or ()
        if not stray or set(stray) <= set(facts.paths):
            return facts
        return replace(facts, paths=tuple(dict.fromkeys([*facts.paths, *stray])), paths_exact=False)

    def _with_the_suites_checks(
        self, own: dict[str, bool], data: dict[str, Any]
    ) -> tuple[dict[str, bool], dict[str, str]]:
        """Return the result of each check, and why some gave no answer.

        A check with no answer makes the case ungradable, unless another check fails it.
        """
        checks, unclear = dict(own), dict[str, str]()
        for name, check in self._checks.items():
            try:
                checks[name] = check.passes(data) and own.get(name, True)
            except ExpressionError as error:
                unclear[name] = str(error)
        if unclear and all(checks.values()):
            raise UngradableError(next(iter(unclear.values())))
        return checks | dict.fromkeys(unclear, False), unclear


def _refuse_details_of_no_check(details: Any, checks: dict[str, bool]) -> None:
    for name, failures in as_notes(details, "check_details").items():
        if name not in checks and not is_empty(failures):
            raise UngradableError(
                f'check_details says what failed in "{name}", but checks has no result for it'
            )


def facts_of_state(state: Any) -> Facts:
    changed = changed_files(state, None)
    if not any(changed):
        return _NO_FACTS
    return Facts(
        paths=changed.paths,
        paths_known=changed.known,
        unread_files=changed.unread,
        paths_exact=are_exact(state, None, changed.paths),
        renamed_files=changed.renamed,
    )
