"""The nightly job: snapshot, train, compare, promote and report."""
