"""The commands' options and help. Each imports its code only when it runs, so that `--help` is quick."""
