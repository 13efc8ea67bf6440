# Two replicas on a PostgreSQL database of yours, from the Dockerfile's image. The server starts once it has a token:
#
#     export NEXTPOINT_DATABASE=postgresql://USER:PASSWORD@HOST/nextpoint
#     nextpoint token create admin --role admin
#     kubectl create secret generic nextpoint-database --from-literal=url="$NEXTPOINT_DATABASE"
#     kubectl create secret generic nextpoint-runner --from-literal=token="$(nextpoint token create jobs --role runner)"
#     kubectl apply -f server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nextpoint
spec:
  replicas: 2
  selector:
    matchLabels: {app: nextpoint}
  template:
    metadata:
      labels: {app: nextpoint}
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: server
          image: registry.example.com/nextpoint:0.2.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: NEXTPOINT_DATABASE
              valueFrom:
                secretKeyRef: {name: nextpoint-database, key: url}
          resources:
            requests: {cpu: "2", memory: 4Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  name: nextpoint
spec:
  selector: {app: nextpoint}
  ports:
    - {name: http, port: 8000, targetPort: http}
