# Deploys the flows to a work pool whose workers have fairsieve installed:
#
#   prefect work-pool create fairsieve --type process
#   FAIRSIEVE_CONFIG=/data/fairsieve.yaml prefect --no-prompt deploy --all
#   prefect worker start --pool fairsieve
#
# FAIRSIEVE_CONFIG is the configuration's absolute path on the workers.
name: fairsieve

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: . # There is no code to fetch.

definitions:
  deployment: &deployment
    name: pool
    parameters:
      config: "{{ $FAIRSIEVE_CONFIG }}"
    concurrency_limit: 1
    work_pool:
      name: fairsieve

deployments:
  - <<: *deployment
    entrypoint: fairsieve.flows.training.run_flow
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
  - <<: *deployment
    entrypoint: fairsieve.flows.screening.screen_flow
  - <<: *deployment
    entrypoint: fairsieve.flows.stress.stress_flow
  - <<: *deployment
    entrypoint: fairsieve.flows.monitoring.monitor_flow
