# Compares a pull request with its base on GitHub's own runners. Copy it to .github/workflows/.
name: performance
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true
jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      CAMPAIGN: bench.toml
      # Where pip gets perfcamp: a folder, a wheel, or git+https://HOST/perfcamp@COMMIT
      PERFCAMP: ${{ vars.PERFCAMP }}
    steps:
      # HEAD is the pull request merged into its base, so HEAD^1 is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          submodules: recursive
      - name: Fetch the submodules of the base
        run: |
          for commit in $(git rev-parse HEAD^1 HEAD); do
            git checkout --quiet "$commit"
            git submodule update --init --recursive --depth 1
          done
      - id: python
        uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ~/perfcamp
          key: perfcamp-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ env.PERFCAMP }}
      - name: Install perfcamp, unless the cache has it
        run: |
          if [ ! -x ~/perfcamp/bin/perfcamp ]; then
            python3 -m venv ~/perfcamp
            ~/perfcamp/bin/pip install --quiet "$PERFCAMP"
          fi
      # Install here what your own build and benchmarks need.
      - id: compare
        name: Compare
        run: |
          code=0
          ~/perfcamp/bin/perfcamp compare "$CAMPAIGN" --revisions HEAD^1 HEAD --max-time 30m \
            --markdown perfcamp.md --junit perfcamp.xml --html perfcamp.html || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          cat perfcamp.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: perfcamp
          path: perfcamp.*ml
      - name: Comment on the pull request
        # The token of a pull request from a fork cannot write.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          gh pr comment "$NUMBER" --body-file perfcamp.md --edit-last ||
            gh pr comment "$NUMBER" --body-file perfcamp.md
      - name: Pass or fail
        env:
          CODE: ${{ steps.compare.outputs.code }}
          ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'performance-accepted') }}
        run: |
          case "$CODE" in
            0) exit 0 ;;
            3) echo "::warning::Undecided. Read the summary, and add the label performance-accepted to go on." ;;
            4) echo "::warning::Slower. If that is intended, add the label performance-accepted." ;;
            *) exit "$CODE" ;;
          esac
          [ "$ACCEPTED" = true ]
