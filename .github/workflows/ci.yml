name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Test, render the quick profile and check the reports
        run: bash .ci/run
        env:
          TORCH_INDEX: https://download.pytorch.org/whl/cpu
      - name: Recompute a sample of the committed run
        run: .venv/bin/srfstudy verify
        env:
          SRFSTUDY_OFFLINE: "1"
      - name: Gather the site
        # The committed full-size run is the front page; this commit's preview is under quick/.
        run: |
          if [ -d reports/paper ]; then
            cp -r reports/paper site
            cp -r reports/ci site/quick
          else
            cp -r reports/ci site
          fi
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  publish:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    concurrency:
      group: pages
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
