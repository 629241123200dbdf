{{- $name := printf "%s-approvals" (include "hedgerow.qualified" .) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hedgerow.dev]
        apiVersions: ["*"]
        resources: [integrationcandidates]
        operations: [CREATE, UPDATE]
  variables:
    - name: before
      expression: "oldObject == null ? [] : oldObject.?spec.?approvals.orValue([])"
    - name: after
      expression: "object.?spec.?approvals.orValue([])"
    # The CRD allows 50 entries. CEL has no loop with an index in every supported version of Kubernetes.
    - name: positions
      expression: "{{ toJson (until 50) }}.filter(i, i < size(variables.after))"
  validations:
    - expression: >-
        size(variables.after) >= size(variables.before) &&
        variables.positions.all(i, i >= size(variables.before) || variables.after[i] == variables.before[i])
      message: spec.approvals can only be added to, at its end; an entry cannot be changed or removed
    - expression: size(variables.after) == size(variables.positions)
      message: spec.approvals holds at most 50 entries
    - expression: >-
        size(variables.after) <= size(variables.before) ||
        authorizer.requestResource.check('approve').allowed()
      message: adding to spec.approvals needs the verb 'approve' on integrationcandidates
      reason: Forbidden
    - expression: >-
        variables.positions.all(i, i < size(variables.before) || variables.after[i].by == request.userInfo.username)
      messageExpression: "'a new entry of spec.approvals must have by: ' + request.userInfo.username"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
