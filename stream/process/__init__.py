"""What any of our processes needs to run: its addresses, probes, log, signals, threads, memory and schedule."""
