"""Homarus: a personal AI agent that gets better with use."""
