"""Tactics propose steps. They never check or accept one."""
