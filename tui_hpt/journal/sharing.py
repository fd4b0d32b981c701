"""A run as others may see it, without the credentials in its preset."""

from typing import TypeVar

from msgspec.structs import replace

from tui_hpt.config.secrets import Redaction
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import RunView

AnyEvent = TypeVar("AnyEvent", bound=ev.Event)


def redact(view: RunView) -> RunView:
    """Take the credentials out of a view, in place, and return it."""
    redaction = Redaction(view.created.preset)
    view.set_preset(redaction.values(view.stored_preset))
    view.configs[:] = [redaction.values(params) for params in view.configs]
    for member in view.members.values():
        member.params = view.configs[member.config]
    view.best_params = redaction.values(view.best_params)
    view.happenings = [redact_event(event, redaction) for event in view.happenings]
    view.errors = {redaction.text(error): members for error, members in view.errors.items()}
    view.notes = [redaction.text(note) for note in view.notes]
    view.commands = {member: list(map(redaction.text, words)) for member, words in view.commands.items()}
    if origin := view.created.origin:
        origin.diverged = redaction.values(origin.diverged)
        for trial in (*origin.trials, *origin.contenders):
            trial.params = redaction.values(trial.params)
            trial.schedule = [(start, redaction.values(params)) for start, params in trial.schedule]
    if view.started:
        view.started.notes = [redaction.text(note) for note in view.started.notes]
    if view.ended:
        view.ended.reason = redaction.text(view.ended.reason)
    return view


def redact_event(event: AnyEvent, redaction: Redaction) -> AnyEvent:
    if isinstance(event, ev.Drop) and event.error:
        return replace(event, error=redaction.text(event.error))
    tables = [field for field in ("params", "old") if field in event.__struct_fields__]
    return replace(event, **{field: redaction.values(getattr(event, field)) for field in tables})
