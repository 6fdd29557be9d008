"""Third-party engines behind small interfaces."""
