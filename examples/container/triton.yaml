# Triton serves only what an init container has pulled and verified. If the version is damaged,
# unapproved or revoked, the init container fails and Triton never starts.
#
# The policy is the repository's reviewed trtguard.toml, with the public keys that it names:
#   kubectl create configmap trtguard-policy --from-file=trtguard.toml --from-file=ci.pub \
#     --from-file=privacy.pub --from-file=release.pub
apiVersion: apps/v1
kind: Deployment
metadata:
  name: triton
spec:
  selector:
    matchLabels: {app: triton}
  template:
    metadata:
      labels: {app: triton}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        appArmorProfile: {type: RuntimeDefault}
      initContainers:
        - name: pull
          image: registry.example/trtguard-pull # Made from pull.Dockerfile beside this file.
          args: [pull, "s3://engines/resnet18", --env, prod, --out, "triton:/models/resnet18",
                 --config, /policy/trtguard.toml]
          env:
            - {name: TMPDIR, value: /scratch}
          envFrom:
            # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, which may read the model and the ledger.
            - secretRef: {name: trtguard-reader}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: policy, mountPath: /policy, readOnly: true}
            - {name: models, mountPath: /models}
            - {name: scratch, mountPath: /scratch}
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:YY.MM-py3 # One with the TensorRT that built the plan.
          args: [tritonserver, --model-repository=/models]
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits: {nvidia.com/gpu: 1, memory: 8Gi}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: policy
          configMap: {name: trtguard-policy}
        - name: models
          emptyDir: {sizeLimit: 4Gi}
        - name: scratch
          emptyDir: {sizeLimit: 4Gi}
        - name: temporary
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
---
# A pod's containers share one policy. Narrow the egress to your store, and the ingress to clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: triton
spec:
  podSelector:
    matchLabels: {app: triton}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {}}]
      ports: [{port: 8000}, {port: 8001}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 443}]
