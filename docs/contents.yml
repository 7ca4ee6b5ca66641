# The site's sidebar. A page that is not listed here fails the build.
root: docs/index
defaults:
  titlesonly: true
subtrees:
  - caption: Start here
    entries:
      - file: README
        title: What Riskplane is
      - file: docs/start/tutorial
      - file: docs/start/dashboard
  - caption: "Guides: data"
    entries:
      - file: docs/guides/data
      - file: docs/guides/histories
  - caption: "Guides: build"
    entries:
      - file: docs/guides/training
      - file: docs/guides/scorecards
      - file: docs/guides/moving-models
      - file: docs/guides/python
  - caption: "Guides: decide"
    entries:
      - file: docs/guides/policy
      - file: docs/guides/pricing
      - file: docs/guides/testing-a-change
      - file: docs/guides/scoring
      - file: docs/guides/reviews
      - file: docs/guides/fairness
  - caption: "Guides: watch"
    entries:
      - file: docs/guides/outcomes
      - file: docs/guides/monitoring
      - file: docs/guides/refreshing
  - caption: "Guides: run"
    entries:
      - file: docs/guides/access
      - file: docs/guides/operations
  - caption: Concepts
    entries:
      - file: docs/concepts/models
      - file: docs/concepts/validation
      - file: docs/concepts/reasons
      - file: docs/concepts/decision-log
      - file: docs/concepts/glossary
  - caption: Reference
    entries:
      - file: docs/reference/api
      - file: docs/reference/files
      - file: docs/reference/expressions
      - file: docs/reference/commands
      - file: docs/reference/settings
      - file: docs/reference/python
      - file: CHANGELOG
      - file: app/demo/NOTICE
  - caption: Evidence
    entries:
      - file: docs/evidence/accuracy
      - file: docs/evidence/speed
      - file: docs/evidence/papers
  - caption: For developers
    entries:
      - file: docs/architecture
      - file: CONTRIBUTING
