"""The part of `../lint` that needs downloads: every language but Python."""

import sys

from harness.build import ROOT, java_classpath, npm_packages, run


def files(*patterns):
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns, cwd=ROOT)
    return [ROOT / name for name in listed.splitlines() if (ROOT / name).exists()]


def main():
    run("shellcheck", "--external-sources", ROOT / "run", ROOT / "lint", *files("*.sh"))
    for module in files("*go.mod"):
        if unformatted := run("gofmt", "-l", module.parent):
            raise RuntimeError(f"gofmt would change:\n{unformatted}")
        run("go", "vet", "./...", cwd=module.parent, env={"CGO_ENABLED": "0"})
    for folder in {source.parent for source in files("*.java")}:
        java_classpath(folder)
    for manifest in files("*Cargo.toml"):
        run("cargo", "fmt", "--check", "--manifest-path", manifest)
    if scripts := files("*.js", "*.cjs", "*.mjs"):
        modules = npm_packages(ROOT / "eslint")
        eslint = [modules / ".bin/eslint", "--max-warnings=0", "--config", ROOT / "eslint/config.cjs"]
        run(*eslint, *scripts, cwd=ROOT, env={"NODE_PATH": str(modules)})


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(str(error))
