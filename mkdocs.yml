site_name: mgface-edge
site_dir: build/site
exclude_docs: "*.py"
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: index.md
  - Install:
      - install/tutorial.md
      - install/install.md
      - install/cameras.md
      - install/locks.md
      - install/wiring.md
  - Operate:
      - operate/console.md
      - operate/enrolment.md
      - operate/people.md
      - operate/rules.md
      - operate/log.md
      - operate/doors.md
      - operate/privacy.md
      - operate/troubleshooting.md
  - Integrate:
      - integrate/mqtt.md
      - integrate/api.md
  - Reference:
      - reference/recognition.md
      - reference/models.md
      - reference/config.md
      - reference/architecture.md
  - Figures:
      - figures/anti-spoofing.md
      - figures/recognition.md
      - figures/system.md
      - figures/papers.md
