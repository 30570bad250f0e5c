"""The memory tools of LoreKit."""
