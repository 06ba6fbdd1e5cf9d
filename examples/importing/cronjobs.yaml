apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {REGION: eu}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: shop
  labels: {app: shop}
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 1800
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: reporter
          containers:
            - name: report
              image: busybox:1.36
              command: [echo, "Report for $(REGION)"]
              envFrom:
                - configMapRef: {name: settings}
              env:
                - name: DATABASE_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: database, key: password}
              resources:
                requests: {cpu: 100m}
                limits: {cpu: 500m, memory: 256Mi}
