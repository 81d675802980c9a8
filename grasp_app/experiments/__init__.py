"""Trials, benchmarks and evaluations, each as one command runs it."""
