"""A page with charts, and the keys that change how they look."""

from dataclasses import replace

from textual.binding import Binding

from tui_hpt.console.screens.base import Page
from tui_hpt.views.axes import Lens
from tui_hpt.views.parts import Focus


class ChartedPage(Page):
    BINDINGS = [
        Binding("z", "enlarge", "Enlarge the pane, or shrink it again", show=False),
        Binding("escape", "back", "Back", show=False),
        Binding("m", "cycle('metric')", "Next metric", show=False),
        Binding("l", "log", "Log or linear axis", show=False),
        Binding("w", "smooth", "Smooth the curves", show=False),
        Binding("plus,equals_sign", "zoom(1)", "Zoom in on the latest steps", show=False),
        Binding("minus", "zoom(-1)", "Zoom out", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.chosen, self.lens = Focus(), Lens()

    def draw(self) -> None:
        """Fill the page's tables and charts anew, for what is now chosen."""
        raise NotImplementedError

    def leave(self) -> None:
        self.app.pop_screen()

    def action_back(self) -> None:
        if self.maximized:
            self.action_enlarge()
        else:
            self.leave()

    def action_enlarge(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)
        self.once_laid_out(self.draw)

    def action_cycle(self, what: str) -> None:
        setattr(self.chosen, what, getattr(self.chosen, what) + 1)
        self.draw()

    def action_log(self) -> None:
        self._look(replace(self.lens, flip_log=not self.lens.flip_log))

    def action_smooth(self) -> None:
        self._look(replace(self.lens, smoothing=self.lens.smoothing + 1))

    def action_zoom(self, by: int) -> None:
        self._look(replace(self.lens, zoom=min(12, max(0, self.lens.zoom + by))))

    def _look(self, lens: Lens) -> None:
        self.lens = lens
        self.draw()
