apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: hello-operator.v0.2.0
  namespace: placeholder
  annotations:
    capabilities: Basic Install
spec:
  displayName: Hello Operator
  description: >-
    An example with the parts of a real operator: a CRD, rights and a Deployment.
    Its pod only sleeps, so Greetings go unanswered.
  version: 0.2.0
  replaces: hello-operator.v0.1.0
  minKubeVersion: 1.25.0
  provider:
    name: Steward
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - name: greetings.hello.example.com
        version: v1
        kind: Greeting
        displayName: Greeting
        description: A wish to have someone greeted.
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: hello-operator
          rules:
            - apiGroups: [hello.example.com]
              resources: [greetings, greetings/status]
              verbs: [get, list, watch, update, patch]
            - apiGroups: [""]
              resources: [events]
              verbs: [create]
      clusterPermissions:
        - serviceAccountName: hello-operator
          rules:
            - apiGroups: [""]
              resources: [namespaces]
              verbs: [get]
      deployments:
        - name: hello-operator
          spec:
            replicas: 1
            selector:
              matchLabels:
                app.kubernetes.io/name: hello-operator
            template:
              metadata:
                labels:
                  app.kubernetes.io/name: hello-operator
                  app.kubernetes.io/version: 0.2.0
              spec:
                serviceAccountName: hello-operator
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 65535
                  seccompProfile:
                    type: RuntimeDefault
                containers:
                  - name: operator
                    image: registry.k8s.io/pause:3.10
                    env:
                      - name: WATCH_NAMESPACE
                        valueFrom:
                          fieldRef:
                            fieldPath: metadata.annotations['olm.targetNamespaces']
                    resources:
                      requests:
                        cpu: 1m
                        memory: 8Mi
                      limits:
                        memory: 32Mi
                    securityContext:
                      allowPrivilegeEscalation: false
                      readOnlyRootFilesystem: true
                      capabilities:
                        drop: [ALL]
