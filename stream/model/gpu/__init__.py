"""The blend on a GPU. Only this package imports Triton, and only a device that needs it imports this."""
