"""The dialogs that steer a live run. An act is checked here, and again by the runner."""

from typing import TYPE_CHECKING

from tui_hpt.config.loading import as_typed, read_value
from tui_hpt.console.screens.actions import ask_budget
from tui_hpt.console.screens.fill import Blank, Fill
from tui_hpt.console.widgets.dialogs import Ask, Choose
from tui_hpt.errors import InputError
from tui_hpt.journal import commands, steering
from tui_hpt.journal.events import Steer
from tui_hpt.journal.members import Member
from tui_hpt.journal.view import RunView
from tui_hpt.views import figures, members

if TYPE_CHECKING:
    from tui_hpt.console.screens.live import LivePage


class Steering:
    def __init__(self, page: "LivePage", member: Member | None, role: str = "") -> None:
        """`role` says in the title why it is this member, where the user did not choose it."""
        self._role = role
        self._page, self._member = page, None if not member or member.dropped else member

    def menu(self) -> Choose:
        member, takes = self._member, self._page.view.preset.method.steering
        options = {"budget": ("b", "Change the run's budget", self._budget)}
        if member:
            guard = "unprotect" if member.protected else "protect"
            protection = "Let it be replaced again" if member.protected else "Protect it from replacement"
            options = {
                "retune": ("v", "Change its values", lambda: self._retune(member)),
                "replace": ("c", "Replace it with a copy of another", lambda: self._replace(member)),
                guard: ("p", protection, lambda: self._send(Steer(guard, member.id))),
                **options,
                "drop": ("d", "Drop it", lambda: self._drop(member)),  # Last, since Enter takes the first.
            }
        title = f"Steer #{member.id}" if member else "Steer the run"
        if member and self._role:
            title += f", {self._role}"
        return Choose(title, [option for action, option in options.items() if action in takes])

    def _send(self, act: Steer) -> None:
        page = self._page
        steering.check(page.view, act)
        commands.send(page.run, act)
        once_continued = ", once you continue" if page.view.paused else ""
        page.shell.tell(f"Sent. It takes effect at the next evaluation{once_continued}")

    def _budget(self) -> None:
        ask = ask_budget(self._page.view, "A new", lambda typed: self._send(Steer("budget", assignments=typed)))
        self._page.app.push_screen(ask)

    def _retune(self, member: Member) -> None:
        view = self._page.view
        if not (names := steering.adjustable(view, member)):
            raise InputError("None of its values can change while it trains")
        shown = {name: _rounded(view, name, member.params[name]) for name in names}

        def send(typed: list[str]) -> None:
            given = {name: read_value(text) for name, text in zip(names, typed, strict=True) if text}
            if not (values := {name: value for name, value in given.items() if value != shown[name]}):
                raise InputError("Change a value, or press esc")
            self._send(Steer("retune", member.id, params=values))

        priors = view.preset.space.priors
        blanks = [
            Blank(name, as_typed(value), "as it is", f"Within {priors[name]}" if name in priors else "")
            for name, value in shown.items()
        ]
        self._page.app.push_screen(Fill(f"New values for #{member.id}", blanks, send))

    def _replace(self, member: Member) -> None:
        def send(text: str) -> None:
            if not (number := text.strip().removeprefix("#")).isdecimal() or len(number) > 9:
                raise InputError("Give the donor's number, such as 3")
            self._send(Steer("replace", member.id, int(number)))

        leader = members.leader(self._page.view)
        offered = str(leader.id) if leader and leader.id != member.id else ""
        self._page.app.push_screen(Ask(f"Replace #{member.id} with a copy of member", send, offered))

    def _drop(self, member: Member) -> None:
        options = [("y", "Yes, it trains no more", lambda: self._send(Steer("drop", member.id)))]
        self._page.app.push_screen(Choose(f"Drop #{member.id}?", options))


def _rounded(view: RunView, name: str, value: object) -> object:
    return float(figures.setting_format(view, name, value)(value)) if isinstance(value, float) else value
