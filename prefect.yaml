# Deployments for a process work pool. docs/running.md gives the commands.
# `cxrforge serve` needs none of this, and makes deployments of the same names: use one or the other.
name: cxrforge

# The worker runs the cxrforge that is installed beside it.
pull: []

definitions:
  work_pool: &work_pool
    name: cxrforge
    job_variables:
      # Relative paths start from where `prefect deploy` was run.
      working_dir: "{{ $PWD }}"
      env:
        DO_NOT_TRACK: "1"
        PREFECT_SERVER_ANALYTICS_ENABLED: "false"
        # Outlasts a server that answers 503 for some minutes.
        PREFECT_CLIENT_MAX_RETRIES: "8"

deployments:
  - name: default
    description: Builds the tables, a release and the report.
    entrypoint: flows.build_flow.build_cxreasonbench
    work_pool: *work_pool
    # A run that falls due during another waits for it.
    concurrency_limit: 1
    # With no parameters, it builds the demo. For nightly rebuilds:
    # parameters:
    #   config: /srv/cxrforge/settings.toml
    # schedules:
    #   - cron: "0 2 * * *"
    #     timezone: Europe/Berlin

  - name: default
    description: Puts a model through a release.
    entrypoint: flows.evaluate_flow.evaluate_release
    work_pool: *work_pool
