# Merges what shards.yaml wrote. If a shard is missing, it stops and writes nothing.
apiVersion: batch/v1
kind: Job
metadata:
  name: mcbatch-merge
spec:
  backoffLimit: 3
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
            - merge
            - s3://results/shards
            - --output=s3://results/values.parquet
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
