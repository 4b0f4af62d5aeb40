"""The subcommands that train and evaluate models."""
