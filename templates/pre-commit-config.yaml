# Add to .pre-commit-config.yaml. Without pre-commit, put `ec check --staged && ec verify` in .git/hooks/pre-commit.
repos:
  - repo: local
    hooks:
      - id: ec-check
        name: Check decisions' guards
        entry: ec check --staged
        language: system
        pass_filenames: false
        always_run: true
      - id: ec-verify
        name: Verify the records
        entry: ec verify
        language: system
        pass_filenames: false
        always_run: true
