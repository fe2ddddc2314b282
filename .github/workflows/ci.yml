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
      - name: Test, render and check the quick reports, and build the site
        run: bash .ci/run
        env:
          TORCH_INDEX: https://download.pytorch.org/whl/cpu
      - name: Recompute a sample of those reports
        run: .venv/bin/srfstudy verify reports/ci
        env:
          SRFSTUDY_OFFLINE: "1"
      - name: Add this commit's quick reports to the site
        run: cp -r reports/ci site/quick
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Test at the lowest declared versions
        run: make test-lowest
        env:
          TORCH_INDEX: https://download.pytorch.org/whl/cpu
          SRFSTUDY_OFFLINE: "1"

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
