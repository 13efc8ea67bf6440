# Each pod runs one trial. Its image holds your training code and nextpoint-client. See server.yaml for the token.
apiVersion: batch/v1
kind: Job
metadata:
  name: resnet
spec:
  completionMode: Indexed
  completions: 50
  parallelism: 10
  # A replacement has its forerunner's worker name, so it must wait until that one has ended.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore  # Pre-emption is no failure.
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: registry.example.com/training:latest
          command: [nextpoint, run, resnet, --trials, "1", --resume, --worker, "$(JOB)-$(INDEX)", "--"]
          args: [python, train.py, --lr, "{lr}"]
          env:
            - name: NEXTPOINT_URL
              value: http://nextpoint:8000
            - name: NEXTPOINT_CONNECT_SECONDS
              value: "120"
            - name: NEXTPOINT_TOKEN
              valueFrom:
                secretKeyRef: {name: nextpoint-runner, key: token}
            - name: JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
