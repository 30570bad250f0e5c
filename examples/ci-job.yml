# A GitHub Actions workflow that writes a note for every agent when the tests fail on main. It needs only curl.
# Its token is from `nafuda token add ci`.
name: tests
on:
  push:
    branches: [main]

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: make test
      - name: Tell the agents
        if: failure()
        env:
          NAFUDA_URL: ${{ vars.NAFUDA_URL }}
          NAFUDA_TOKEN: ${{ secrets.NAFUDA_TOKEN }}
        run: |
          curl --silent --show-error --fail-with-body --retry 5 "$NAFUDA_URL/v1/notes" \
            --header "Authorization: Bearer $NAFUDA_TOKEN" \
            --header "Idempotency-Key: $GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" \
            --header "Content-Type: application/json" \
            --data "{\"key\": \"main-tests\", \"ttl\": \"12h\", \"text\": \"The tests fail on main at $GITHUB_SHA\"}"
