# Each night, adds the new logs to one table.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: mcbatch-update
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 72000 # a stuck night must not block the next
      podFailurePolicy:
        rules:
          - action: Ignore # an eviction is not the task's fault
            onPodConditions:
              - {type: DisruptionTarget, status: "True"}
          - action: FailJob # a retry mends neither the flags nor the data
            onExitCodes: {containerName: batch, operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: batch
              image: mcbatch:devel
              args:
                - update
                - s3://logs/episodes
                - --gamma=0.99
                - --output=s3://results/nightly.parquet
                - --spill-dir=/spill
              envFrom:
                - secretRef: {name: mcbatch-s3}
              resources:
                requests: {cpu: "2", memory: 2Gi, ephemeral-storage: 20Gi}
                limits: {cpu: "2", memory: 2Gi} # batch sizes itself by these
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: spill, mountPath: /spill}
              terminationMessagePolicy: FallbackToLogsOnError
          volumes:
            - name: spill
              emptyDir: {sizeLimit: 20Gi}
