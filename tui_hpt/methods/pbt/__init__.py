"""Population based training (Jaderberg et al., 2017)."""

from tui_hpt.methods.pbt.method import Pbt

METHOD = Pbt
