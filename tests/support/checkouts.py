"""Git repositories to build in."""

import subprocess


def git(*arguments):
    settings = ["user.name=ci", "user.email=ci@example.org", "protocol.file.allow=always"]
    options = [part for setting in settings for part in ("-c", setting)]
    return subprocess.check_output(["git", *options, *map(str, arguments)], text=True).strip()


def commit(*paths, folder="."):
    """Commit these paths in the repository at `folder`, which is made if need be."""
    git("init", "--quiet", "--initial-branch", "main", folder)
    git("-C", folder, "add", "--", *paths)
    git("-C", folder, "commit", "--quiet", "--message", "Change")
    return git("-C", folder, "rev-parse", "HEAD")
