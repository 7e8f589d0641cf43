# `make docs` builds the manual into build/site. Any warning fails the build.
site_name: mirlab
site_description: See what LLVM's backend did to a function, pass by pass, and why
site_dir: build/site
strict: true
use_directory_urls: false # so that the pages also open from disk
exclude_docs: /site/
hooks: [docs/site/hooks.py]
extra_css: [manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  custom_dir: docs/site/theme
  font: false # The theme's fonts come from a CDN.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # GitHub's rule, so that a link to a heading works in the repository too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false } # Args may say "a, b:".
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 90
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - installing.md
      - tutorial.md
  - How-to:
      - Bring your code:
          - how-to/trace-a-file.md
          - how-to/trace-my-build.md
          - how-to/open-a-paste.md
      - See what each pass did:
          - how-to/step-through-passes.md
          - how-to/what-did-the-optimizer-do.md
          - how-to/what-did-this-ir-become.md
          - how-to/what-happened-in-selection.md
          - how-to/where-did-this-instruction-come-from.md
      - Ask why:
          - how-to/why-did-this-pass-do-that.md
          - how-to/which-option-would-change-this.md
          - how-to/why-did-this-spill.md
          - how-to/why-this-register-class.md
          - how-to/why-is-this-copy-here.md
          - how-to/what-became-of-this-phi.md
          - how-to/why-is-this-computed-twice.md
          - how-to/why-did-this-stay-in-the-loop.md
          - how-to/why-this-order.md
          - how-to/what-is-in-the-frame.md
      - Find what got slower:
          - how-to/what-does-this-code-cost.md
          - how-to/why-did-this-get-worse.md
          - how-to/what-did-my-patch-change.md
      - Find a crash or a miscompile:
          - how-to/which-pass-broke-my-program.md
          - how-to/reduce-and-report-a-bug.md
          - how-to/call-a-function.md
          - how-to/run-a-program.md
          - how-to/is-this-mir-valid.md
      - Change the backend:
          - how-to/write-a-pass.md
          - how-to/use-my-own-llc.md
      - Teach:
          - how-to/teach-a-course.md
  - Reference:
      - reference/tables.md
      - reference/command-line.md
      - reference/mir.md
      - reference/limits.md
      - reference/glossary.md
      - Python API:
          - mirlab: reference/api/mirlab.md
          - mirlab.tables: reference/api/tables.md
          - mirlab.plots: reference/api/plots.md
          - mirlab.edit: reference/api/edit.md
          - mirlab.exercises: reference/api/exercises.md
  - Internals:
      - internals/accuracy.md
      - internals/performance.md
      - internals/architecture.md
      - internals/contributing.md
