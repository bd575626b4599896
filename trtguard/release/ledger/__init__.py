"""The signed record of promotions, refusals and revocations."""
