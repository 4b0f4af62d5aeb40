"""The subcommands. Each imports its libraries when it runs, so that help is instant."""
