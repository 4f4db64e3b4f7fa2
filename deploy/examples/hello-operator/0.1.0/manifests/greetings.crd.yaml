apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.hello.example.com
spec:
  group: hello.example.com
  scope: Namespaced
  names:
    kind: Greeting
    listKind: GreetingList
    plural: greetings
    singular: greeting
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Recipient
          type: string
          jsonPath: .spec.recipient
      schema:
        openAPIV3Schema:
          description: A wish to have someone greeted.
          type: object
          properties:
            spec:
              type: object
              required: [recipient]
              properties:
                recipient:
                  description: Who is greeted.
                  type: string
                  maxLength: 63
            status:
              type: object
              properties:
                text:
                  description: The greeting.
                  type: string
