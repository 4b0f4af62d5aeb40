"""What a good engineer would assemble instead of Hearthcast. It trusts its input, and checks nothing."""
