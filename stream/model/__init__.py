"""The blend of forests and nets: its folder, its compiled form and its kernel."""
