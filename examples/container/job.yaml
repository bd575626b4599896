# One build as a Kubernetes job. The private copy of the data lives in memory and ends with the pod.
apiVersion: batch/v1
kind: Job
metadata:
  name: trtguard-build
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app: trtguard-build}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        appArmorProfile: {type: RuntimeDefault}
      containers:
        - name: build
          image: registry.example/trtguard # Made from the Dockerfile beside this file.
          args: [build, /input/model.onnx, --synthetic, --preprocess, imagenet, --offline,
                 --out, /output/bundle, --key, "env:BUILD_KEY"]
          env:
            - {name: TMPDIR, value: /scratch}
            - name: BUILD_KEY
              valueFrom:
                secretKeyRef: {name: trtguard-builder, key: key}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits: {nvidia.com/gpu: 1, memory: 24Gi}
          volumeMounts:
            - {name: input, mountPath: /input, readOnly: true}
            - {name: output, mountPath: /output}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: input
          persistentVolumeClaim: {claimName: trtguard-input}
        - name: output
          persistentVolumeClaim: {claimName: trtguard-output}
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trtguard-build
spec:
  podSelector:
    matchLabels: {app: trtguard-build}
  policyTypes: [Ingress, Egress]
