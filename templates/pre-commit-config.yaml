# Add to .pre-commit-config.yaml. Without pre-commit, put `ec check --staged` in .git/hooks/pre-commit.
repos:
  - repo: local
    hooks:
      - id: ec-check
        name: Check decisions' guards
        entry: ec check --staged
        language: system
        pass_filenames: false
        always_run: true
