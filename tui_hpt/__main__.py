from tui_hpt.cli import main

main()
