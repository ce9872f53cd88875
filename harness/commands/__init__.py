"""The subcommands. Each imports what it needs when called, so that `--help` is quick."""
