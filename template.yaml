AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: AgentVisor, a serverless runtime that makes AI agents durable

# docs/guides/deploy.md explains each of these.
Parameters:
  TemporalAddress:
    Type: String
    Description: The host and port of the Temporal frontend
    AllowedPattern: '^\S+:\d+$'
    ConstraintDescription: must be host:port
  TemporalNamespace:
    Type: String
    Default: default
  TemporalApiKeySecret:
    Type: String
    Description: The ARN of a secret that holds a Temporal API key
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:secretsmanager:\S+-\w{6})?$'
  TemporalClientCertSecret:
    Type: String
    Description: For mTLS, the ARN of a secret that holds a certificate and its key, both as PEM
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:secretsmanager:\S+-\w{6})?$'
  TemporalServerCaSecret:
    Type: String
    Description: The ARN of a secret that holds the PEM of a private CA
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:secretsmanager:\S+-\w{6})?$'
  TemporalTls:
    Type: String
    Description: With auto, TLS is on if any Temporal secret is given
    Default: auto
    AllowedValues: [auto, "true", "false"]
  AgentSecret:
    Type: String
    Description: The ARN of a secret that holds the agent's variables, such as model keys, as JSON
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:secretsmanager:\S+-\w{6})?$'
  ApiSecret:
    Type: String
    Description: The ARN of a secret that holds the variables of the project's auth and http code, as JSON
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:secretsmanager:\S+-\w{6})?$'
  AgentPolicy:
    Type: String
    Description: The ARN of a managed policy for what the agent itself calls, such as Bedrock
    Default: ""
  Auth:
    Type: String
    Description: Who gets in
    Default: api_key
    AllowedValues: [api_key, iam, jwt, custom]
  JwtIssuer:
    Type: String
    Default: ""
  JwtAudience:
    Type: String
    Default: ""
  JwtApproveScope:
    Type: String
    Default: ""
  WebAdapterLayer:
    Type: String
    Description: The ARN of Lambda Web Adapter's layer, with which the API streams its responses
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:lambda:\S+:layer:\S+:\d+)?$'
  CorsOrigins:
    Type: String
    Description: The origins whose web pages may call the API, with commas between
    Default: ""
  WebhookHosts:
    Type: String
    Description: The hosts that a run's webhook may name, with commas between
    Default: ""
  ApprovalsWebhook:
    Type: String
    Description: The URL that is told of each question, such as Slack's incoming webhook
    Default: ""
  ApprovalsTopic:
    Type: String
    Description: The ARN of an SNS topic that is told of each question, in place of a webhook
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:sns:[\w-]+:\d+:[\w-]+)?$'
  ApprovalsBaseUrl:
    Type: String
    Description: Where the links in notices lead, if people reach the API by another URL than ApiUrl
    Default: ""
  Settings:
    Type: String
    Description: Any settings, as name=value;name=value. They override agentvisor.toml
    Default: ""
  Worker:
    Type: String
    Description: Who runs the Temporal worker
    Default: self-waking
    AllowedValues: [self-waking, temporal-serverless, long-lived]
  TemporalPrincipals:
    Type: CommaDelimitedList
    Description: With temporal-serverless, the ARNs of the roles that Temporal runs as
    Default: ""
  TemporalExternalId:
    Type: String
    Description: With temporal-serverless, the external id that Temporal must present
    Default: ""
  Architecture:
    Type: String
    Description: The same as ARCHITECTURE at the build
    Default: arm64
    AllowedValues: [arm64, x86_64]
  GuestMemorySize:
    Type: Number
    Description: Megabytes of memory for one attempt of an agent
    Default: 2048
    MinValue: 512
    MaxValue: 10240
  GuestTimeout:
    Type: Number
    Description: Seconds for one attempt of an agent, and so for its longest step
    Default: 900
    MinValue: 60
    MaxValue: 1800
  GuestAccess:
    Type: String
    Description: What an agent's code can reach. With thread, only its own and the store, and not the API
    Default: bucket
    AllowedValues: [bucket, thread]
  SubnetIds:
    Type: CommaDelimitedList
    Description: Private subnets, to run every function in a VPC
    Default: ""
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
  KmsKey:
    Type: String
    Description: The ARN of a key for the bucket and the secrets
    Default: ""
    AllowedPattern: '^(arn:[\w-]+:kms:\S+:key/\S+)?$'
  RequestsPerSecond:
    Type: Number
    Default: 100
    MinValue: 1
  RequestBurst:
    Type: Number
    Default: 200
    MinValue: 1
  GatewayLogRole:
    Type: String
    Description: API Gateway logs through one role for the whole region. Say existing if it is set
    Default: create
    AllowedValues: [create, existing]
  OtlpEndpoint:
    Type: String
    Description: The URL of an OpenTelemetry collector that takes traces over HTTP. Build with TRACES=1
    Default: ""
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 90, 180, 365, 731, 3653]
  AlarmEmail:
    Type: String
    Description: An address to subscribe to the alarms
    Default: ""

Rules:
  JwtIsComplete:
    RuleCondition: !Equals [!Ref Auth, jwt]
    Assertions:
      - Assert: !And [!Not [!Equals [!Ref JwtIssuer, ""]], !Not [!Equals [!Ref JwtAudience, ""]]]
        AssertDescription: Auth=jwt needs JwtIssuer and JwtAudience
  InvokerIsComplete:
    RuleCondition: !Equals [!Ref Worker, temporal-serverless]
    Assertions:
      - Assert: !And
          - !Not [!Contains [!Ref TemporalPrincipals, ""]]
          - !Not [!Equals [!Ref TemporalExternalId, ""]]
        AssertDescription: Worker=temporal-serverless needs TemporalPrincipals and TemporalExternalId
  NoticesGoOneWay:
    Assertions:
      - Assert: !Or [!Equals [!Ref ApprovalsWebhook, ""], !Equals [!Ref ApprovalsTopic, ""]]
        AssertDescription: Give ApprovalsWebhook or ApprovalsTopic, not both
  VpcIsComplete:
    RuleCondition: !Not [!Contains [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Contains [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds

Conditions:
  HasTraces: !Not [!Equals [!Ref OtlpEndpoint, ""]]
  HasTemporalApiKey: !Not [!Equals [!Ref TemporalApiKeySecret, ""]]
  HasTemporalClientCert: !Not [!Equals [!Ref TemporalClientCertSecret, ""]]
  HasTemporalServerCa: !Not [!Equals [!Ref TemporalServerCaSecret, ""]]
  InfersTls: !Equals [!Ref TemporalTls, auto]
  HasAgentSecret: !Not [!Equals [!Ref AgentSecret, ""]]
  HasApiSecret: !Not [!Equals [!Ref ApiSecret, ""]]
  HasAgentPolicy: !Not [!Equals [!Ref AgentPolicy, ""]]
  UsesApiKey: !Equals [!Ref Auth, api_key]
  UsesIam: !Equals [!Ref Auth, iam]
  Streams: !Not [!Equals [!Ref WebAdapterLayer, ""]]
  HasWebhooks: !Or [!Not [!Equals [!Ref WebhookHosts, ""]], !Not [!Equals [!Ref ApprovalsWebhook, ""]]]
  HasApprovalsTopic: !Not [!Equals [!Ref ApprovalsTopic, ""]]
  SendsNotices: !Or [!Not [!Equals [!Ref ApprovalsWebhook, ""]], !Condition HasApprovalsTopic]
  HasApprovalsBaseUrl: !Not [!Equals [!Ref ApprovalsBaseUrl, ""]]
  WakesWorker: !Equals [!Ref Worker, self-waking]
  TemporalInvokesWorker: !Equals [!Ref Worker, temporal-serverless]
  HasWorkerFunction: !Not [!Equals [!Ref Worker, long-lived]]
  ConfinesGuest: !Equals [!Ref GuestAccess, thread]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasKmsKey: !Not [!Equals [!Ref KmsKey, ""]]
  CreatesGatewayLogRole: !Equals [!Ref GatewayLogRole, create]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

# The functions invoke each other and themselves. References would be circular dependencies, so
# each function has a fixed name, which the variables and policies spell out.
Globals:
  Function:
    CodeUri: infra # Its Makefile assembles each bundle.
    Runtime: python3.13
    Architectures: [!Ref Architecture]
    MemorySize: 1024
    # The cycles are on purpose. A run's restart and time budgets bound them.
    RecursiveLoop: Allow
    LoggingConfig: {LogGroup: !Ref FunctionLogs}
    VpcConfig: !If
      - InVpc
      - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
      - !Ref AWS::NoValue
    Environment:
      Variables:
        AGENTVISOR_SETTINGS: !Ref Settings
        AGENTVISOR_PROJECT_CONFIG: project/langgraph.json
        AGENTVISOR_STORAGE_URL: !Sub s3://${Bucket}
        AGENTVISOR_STORAGE_ATTEMPT_ROLE: !If [ConfinesGuest, !GetAtt AttemptRole.Arn, ""]
        AGENTVISOR_STORAGE_KMS_KEY: !Ref KmsKey
        AGENTVISOR_FUNCTIONS_GUEST: !Sub ${AWS::StackName}-guest
        AGENTVISOR_FUNCTIONS_WORKER: !If [WakesWorker, !Sub "${AWS::StackName}-worker", ""]
        AGENTVISOR_TEMPORAL_TASK_QUEUE: !Ref AWS::StackName
        AGENTVISOR_WEBHOOKS_ALLOWED_HOSTS: !Ref WebhookHosts
        AGENTVISOR_WEBHOOKS_SECRET: !If [HasWebhooks, !GetAtt WebhookSecret.Id, ""]
        OTEL_EXPORTER_OTLP_ENDPOINT: !If [HasTraces, !Ref OtlpEndpoint, !Ref AWS::NoValue]
        TEMPORAL_ADDRESS: !Ref TemporalAddress
        TEMPORAL_NAMESPACE: !Ref TemporalNamespace
        TEMPORAL_TLS: !If [InfersTls, !Ref AWS::NoValue, !Ref TemporalTls]
        TEMPORAL_EXT_AWS_SECRETS_MANAGER_API_KEY_ID: !Ref TemporalApiKeySecret
        TEMPORAL_EXT_AWS_SECRETS_MANAGER_TLS_CLIENT_CERT_ID: !Ref TemporalClientCertSecret
        TEMPORAL_EXT_AWS_SECRETS_MANAGER_TLS_CLIENT_KEY_ID: !Ref TemporalClientCertSecret
        TEMPORAL_EXT_AWS_SECRETS_MANAGER_TLS_SERVER_CA_CERT_ID: !Ref TemporalServerCaSecret

Resources:
  # ---- Storage ----

  # No lifecycle rule: an object's age says nothing of whether a thread still needs it.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKmsKey
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKey}
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      # For a browser that is redirected to a large response, and so has lost its origin. It is the
      # link's signature that lets it in.
      CorsConfiguration:
        CorsRules: [{AllowedMethods: [GET], AllowedOrigins: ["*"], AllowedHeaders: ["*"]}]
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  # ---- The way in ----

  # A secret's `Id` is its ARN. So is its `Ref` on AWS, but not on the stand-in that tests deploy to.
  ApiKey:
    Type: AWS::SecretsManager::Secret
    Condition: UsesApiKey
    Properties:
      Description: !Sub The x-api-key of ${AWS::StackName}
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}
      KmsKeyId: !If [HasKmsKey, !Ref KmsKey, !Ref AWS::NoValue]

  WebhookSecret:
    Type: AWS::SecretsManager::Secret
    Condition: HasWebhooks
    Properties:
      Description: !Sub The key, in base64, with which ${AWS::StackName} signs its webhooks
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}
      KmsKeyId: !If [HasKmsKey, !Ref KmsKey, !Ref AWS::NoValue]

  LinkSecret:
    Type: AWS::SecretsManager::Secret
    Condition: SendsNotices
    Properties:
      Description: !Sub The key with which ${AWS::StackName} signs the links in its notices
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}
      KmsKeyId: !If [HasKmsKey, !Ref KmsKey, !Ref AWS::NoValue]

  # REST rather than HTTP API: it leaves percent-encoding in a thread id alone, and can stream.
  RestApi:
    Type: AWS::Serverless::Api
    Properties:
      StageName: v1
      OpenApiVersion: "2.0" # Otherwise SAM adds a second stage, with no throttle and no access log.
      EndpointConfiguration: {Type: REGIONAL}
      AlwaysDeploy: true # Otherwise a change of Auth alone would not reach the stage.
      MethodSettings:
        - ResourcePath: /*
          HttpMethod: "*"
          ThrottlingRateLimit: !Ref RequestsPerSecond
          ThrottlingBurstLimit: !Ref RequestBurst
      AccessLogSetting:
        DestinationArn: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AccessLogs}
        Format: >-
          {"request_id":"$context.requestId","time":"$context.requestTimeEpoch",
          "ip":"$context.identity.sourceIp","caller":"$context.identity.userArn",
          "method":"$context.httpMethod","path":"$context.path","status":"$context.status",
          "bytes":"$context.responseLength","milliseconds":"$context.responseLatency"}
      Tags: # The stage must wait for the log role, and DependsOn cannot be conditional.
        LogRole: !If [CreatesGatewayLogRole, !Ref GatewayAccount, existing]
      DefinitionBody:
        swagger: "2.0"
        info: {title: !Ref AWS::StackName, version: "1"}
        securityDefinitions:
          sigv4: {type: apiKey, name: Authorization, in: header, x-amazon-apigateway-authtype: awsSigv4}
        # The gateway's own refusals hold no data, and a page must be able to tell them apart.
        x-amazon-apigateway-gateway-responses:
          DEFAULT_4XX:
            responseParameters: {gatewayresponse.header.Access-Control-Allow-Origin: "'*'"}
          DEFAULT_5XX:
            responseParameters: {gatewayresponse.header.Access-Control-Allow-Origin: "'*'"}
        paths:
          /approval-link: # Its token is the credential, since a browser cannot sign a request.
            get:
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
            post:
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
          /{proxy+}:
            get:
              security: !If [UsesIam, [{sigv4: []}], []]
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
            post:
              security: !If [UsesIam, [{sigv4: []}], []]
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
            put:
              security: !If [UsesIam, [{sigv4: []}], []]
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
            patch:
              security: !If [UsesIam, [{sigv4: []}], []]
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
            delete:
              security: !If [UsesIam, [{sigv4: []}], []]
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations
            options: # A browser's preflight carries no credentials.
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${ApiFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations

  GatewayInvokesApi:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${RestApi}/*

  # Both outlive the stack, since every REST API of the region then logs through them.
  GatewayAccount:
    Type: AWS::ApiGateway::Account
    Condition: CreatesGatewayLogRole
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      CloudWatchRoleArn: !GetAtt GatewayRole.Arn

  GatewayRole:
    Type: AWS::IAM::Role
    Condition: CreatesGatewayLogRole
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: apigateway.amazonaws.com}}]
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonAPIGatewayPushToCloudWatchLogs

  # ---- Functions ----

  # AgentVisor and its libraries, without LangGraph. The guest has its own, resolved with the agent's.
  RuntimeLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile}
    Properties:
      LayerName: !Sub ${AWS::StackName}-runtime
      ContentUri: infra
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      Handler: !If [Streams, functions/stream.sh, functions.api.handler]
      Layers: [!Ref RuntimeLayer, !If [Streams, !Ref WebAdapterLayer, !Ref AWS::NoValue]]
      Role: !GetAtt ApiRole.Arn
      Timeout: !If [Streams, 900, 29]
      Environment:
        Variables:
          AWS_LAMBDA_EXEC_WRAPPER: !If [Streams, /opt/bootstrap, !Ref AWS::NoValue]
          AWS_LWA_INVOKE_MODE: response_stream
          AWS_LWA_READINESS_CHECK_PATH: /ok
          AGENTVISOR_CORS_ALLOW_ORIGINS: !Ref CorsOrigins
          AGENTVISOR_PROJECT_ENV_SECRET: !Ref ApiSecret
          AGENTVISOR_AUTH_MODE: !Ref Auth
          AGENTVISOR_AUTH_API_KEY_SECRET: !If [UsesApiKey, !GetAtt ApiKey.Id, ""]
          AGENTVISOR_AUTH_JWT_ISSUER: !Ref JwtIssuer
          AGENTVISOR_AUTH_JWT_AUDIENCE: !Ref JwtAudience
          AGENTVISOR_AUTH_APPROVE_SCOPE: !Ref JwtApproveScope
          AGENTVISOR_APPROVALS_LINK_SECRET: !If [SendsNotices, !GetAtt LinkSecret.Id, ""]

  WorkerFunction:
    Type: AWS::Serverless::Function
    Condition: HasWorkerFunction
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-worker
      Handler: !If [WakesWorker, functions.worker.handler, functions.serverless_worker.handler]
      Layers: [!Ref RuntimeLayer]
      Role: !GetAtt WorkerRole.Arn
      Timeout: 900
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          AGENTVISOR_APPROVALS_NOTIFY: !If [HasApprovalsTopic, !Ref ApprovalsTopic, !Ref ApprovalsWebhook]
          AGENTVISOR_APPROVALS_LINK_SECRET: !If [SendsNotices, !GetAtt LinkSecret.Id, ""]
          AGENTVISOR_APPROVALS_BASE_URL: !If
            - HasApprovalsBaseUrl
            - !Ref ApprovalsBaseUrl
            - !Sub https://${RestApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/v1
      Events:
        Backstop:
          Type: Schedule
          Properties:
            Description: Picks up timers that are due, and any task whose wake-up was lost
            Schedule: rate(1 minute)
            State: !If [WakesWorker, ENABLED, DISABLED]

  GuestFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-guest
      Handler: functions.guest.handler
      Role: !GetAtt GuestRole.Arn
      Timeout: !Ref GuestTimeout
      MemorySize: !Ref GuestMemorySize
      EventInvokeConfig:
        # Only the workflow restarts an agent, since only it knows whether that is safe.
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 900 # An event that waits for a sandbox keeps its place.
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt GuestFailureFunction.Arn}
      Environment:
        Variables:
          AGENTVISOR_FUNCTIONS_API: !Sub ${AWS::StackName}-api
          AGENTVISOR_PROJECT_ENV_SECRET: !Ref AgentSecret

  GuestFailureFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-guest-failure
      Handler: functions.guest_failure.handler
      Layers: [!Ref RuntimeLayer]
      Role: !GetAtt GuestFailureRole.Arn
      Timeout: 60
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  CompactionFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-compaction
      Handler: functions.compaction.handler
      Layers: [!Ref RuntimeLayer]
      Role: !GetAtt CompactionRole.Arn
      Timeout: 900
      MemorySize: 2048
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 1800}
      Events:
        Hourly:
          Type: Schedule
          Properties: {Schedule: rate(1 hour)}

  RetentionFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-retention
      Handler: functions.retention.handler
      Layers: [!Ref RuntimeLayer]
      Role: !GetAtt RetentionRole.Arn
      Timeout: 900
      MemorySize: 2048
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 1800}
      Events:
        Hourly:
          Type: Schedule
          Properties: {Schedule: rate(1 hour)}

  # ---- Permissions ----
  # The roles are written out because SAM's own may write to any log group and, once VpcConfig is
  # mentioned, manage network interfaces. `make test-deploy` checks that every grant is used.

  BasePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every function needs to log, and to reach Temporal
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt FunctionLogs.Arn
          - !If
            - HasTemporalApiKey
            - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref TemporalApiKeySecret}
            - !Ref AWS::NoValue
          - !If
            - HasTemporalClientCert
            - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref TemporalClientCertSecret}
            - !Ref AWS::NoValue
          - !If
            - HasTemporalServerCa
            - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref TemporalServerCaSecret}
            - !Ref AWS::NoValue
          - !If
            - HasKmsKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKey
              Condition: {StringEquals: {"kms:ViaService": !Sub "secretsmanager.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue
          - !If
            - WakesWorker
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker
            - !Ref AWS::NoValue
          - !If
            - InVpc
            - Effect: Allow
              Action:
                - ec2:AssignPrivateIpAddresses
                - ec2:CreateNetworkInterface
                - ec2:DeleteNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
              # Only a call made by a function's code has this key. These are for Lambda itself.
              Condition: {"Null": {"lambda:SourceFunctionArn": "true"}}
            - !Ref AWS::NoValue

  StoragePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reading and committing to threads
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn}
          - {Effect: Allow, Action: [s3:GetObject, s3:PutObject], Resource: !Sub "${Bucket.Arn}/*"}
          - !If
            - HasKmsKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKey
              Condition: {StringEquals: {"kms:ViaService": !Sub "s3.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue

  ErasePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Deleting objects, which the guest may not do
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "s3:DeleteObject", Resource: !Sub "${Bucket.Arn}/*"}]

  NoticePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: SendsNotices
    Properties:
      Description: Signing links, and telling approvers
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !GetAtt LinkSecret.Id}
          - !If
            - HasApprovalsTopic
            - {Effect: Allow, Action: "sns:Publish", Resource: !Ref ApprovalsTopic}
            - !Ref AWS::NoValue

  InvokeGuestPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Starting an attempt, or asking the agent's code a question
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-guest
          - !If
            - ConfinesGuest
            - {Effect: Allow, Action: "sts:AssumeRole", Resource: !GetAtt AttemptRole.Arn}
            - !Ref AWS::NoValue

  # Whoever invokes the guest narrows this to one thread, and sends the credentials with the event.
  AttemptRole:
    Type: AWS::IAM::Role
    Condition: ConfinesGuest
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
      ManagedPolicyArns: [!Ref StoragePolicy]
      Policies:
        - PolicyName: spare-the-trail
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Deny, Action: "s3:PutObject", Resource: !Sub "${Bucket.Arn}/audit/*"}]

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref StoragePolicy, !Ref ErasePolicy, !Ref InvokeGuestPolicy]
      Policies:
        - !If
          - UsesApiKey
          - PolicyName: check-keys
            PolicyDocument:
              Version: "2012-10-17"
              Statement: [{Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !GetAtt ApiKey.Id}]
          - !Ref AWS::NoValue
        - !If
          - SendsNotices
          - PolicyName: check-links
            PolicyDocument:
              Version: "2012-10-17"
              Statement: [{Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !GetAtt LinkSecret.Id}]
          - !Ref AWS::NoValue
        - !If
          - HasApiSecret
          - PolicyName: read-variables
            PolicyDocument:
              Version: "2012-10-17"
              Statement: [{Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref ApiSecret}]
          - !Ref AWS::NoValue

  WorkerRole:
    Type: AWS::IAM::Role
    Condition: HasWorkerFunction
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref StoragePolicy
        - !Ref ErasePolicy
        - !Ref InvokeGuestPolicy
        - !If [SendsNotices, !Ref NoticePolicy, !Ref AWS::NoValue]
      Policies:
        - !If
          - HasWebhooks
          - PolicyName: sign-webhooks
            PolicyDocument:
              Version: "2012-10-17"
              Statement: [{Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !GetAtt WebhookSecret.Id}]
          - !Ref AWS::NoValue

  GuestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !If [ConfinesGuest, !Ref AWS::NoValue, !Ref StoragePolicy]
        - !If [HasAgentPolicy, !Ref AgentPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: host-agents
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # Lambda delivers the on-failure record under this role.
              - {Effect: Allow, Action: "lambda:InvokeFunction", Resource: !GetAtt GuestFailureFunction.Arn}
              - {Effect: Deny, Action: "s3:PutObject", Resource: !Sub "${Bucket.Arn}/audit/*"}
              # Whatever AgentPolicy allows, since that role is not narrowed to a thread.
              - !If
                - ConfinesGuest
                - {Effect: Deny, Action: "sts:AssumeRole", Resource: !GetAtt AttemptRole.Arn}
                - !Ref AWS::NoValue
              # For an agent's own calls to the API, through which its code could reach any thread.
              - !If
                - ConfinesGuest
                - !Ref AWS::NoValue
                - Effect: Allow
                  Action: lambda:InvokeFunction
                  Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-api
              - !If
                - HasAgentSecret
                - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref AgentSecret}
                - !Ref AWS::NoValue

  GuestFailureRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref BasePolicy]

  CompactionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref StoragePolicy, !Ref ErasePolicy]
      Policies:
        - PolicyName: carry-on
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-compaction

  RetentionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref StoragePolicy, !Ref ErasePolicy]
      Policies:
        - PolicyName: carry-on
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-retention
              # Once a day, so that Lambda keeps an idle guest in service.
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-guest

  TemporalInvokerRole:
    Type: AWS::IAM::Role
    Condition: TemporalInvokesWorker
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Ref TemporalPrincipals}
            Condition: {StringEquals: {"sts:ExternalId": !Ref TemporalExternalId}}
      Policies:
        - PolicyName: invoke-worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [lambda:GetFunction, lambda:InvokeFunction]
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker

  # ---- Seeing it ----

  # One group for all functions, so that one query follows a run from the API to its agent.
  FunctionLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AccessLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  RestartsExhaustedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A run kept crashing and was given up. Its attempts say why
      Namespace: AgentVisor
      MetricName: RestartsExhausted
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DamageAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A stored object is missing or corrupt. The run's error names it
      Namespace: AgentVisor
      MetricName: Attempts
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Kind, Value: damage}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  StatesNearLimitAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A thread's state is close to storage.max_state_bytes
      Namespace: AgentVisor
      MetricName: StatesNearLimit
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WorkerBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Tasks have waited for a worker for five minutes
      Namespace: AgentVisor
      MetricName: WorkerBacklog
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 5
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  MaintenanceFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Compaction or retention could not finish a thread. The log names it
      Namespace: AgentVisor
      MetricName: MaintenanceFailures
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API is answering with server errors
      Namespace: AWS/ApiGateway
      MetricName: 5XXError
      Dimensions: [{Name: ApiName, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 5
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasWorkerFunction
    Properties:
      AlarmDescription: The worker is failing, so no run starts or ends. Temporal may be unreachable
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref WorkerFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  GuestThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda has no concurrency left for agents
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref GuestFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CompactionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Compaction has failed for two hours
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref CompactionFunction}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RetentionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Retention has failed for two hours
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref RetentionFunction}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "properties": {
            "title": "Attempts by kind", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "finished"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "paused"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "crash"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "infrastructure"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "not_started"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "handoff"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "deadline"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "timeout"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "agent_error"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "cancelled"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "conflict"],
              ["AgentVisor", "Attempts", "Stack", "${AWS::StackName}", "Kind", "damage"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Runs and states in trouble", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AgentVisor", "RestartsExhausted", "Stack", "${AWS::StackName}"],
              ["AgentVisor", "StatesNearLimit", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Worker backlog", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
              ["AgentVisor", "WorkerBacklog", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Commit latency", "region": "${AWS::Region}", "stat": "p50", "metrics": [
              ["AgentVisor", "CommitLatency", "Stack", "${AWS::StackName}"],
              ["AgentVisor", "CommitLatency", "Stack", "${AWS::StackName}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Checkpoint bytes", "region": "${AWS::Region}", "stat": "p50", "metrics": [
              ["AgentVisor", "CheckpointBytes", "Stack", "${AWS::StackName}"],
              ["AgentVisor", "CheckpointBytes", "Stack", "${AWS::StackName}", {"stat": "Maximum"}]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Maintenance", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AgentVisor", "ThreadsCompacted", "Stack", "${AWS::StackName}"],
              ["AgentVisor", "ThreadsExpired", "Stack", "${AWS::StackName}"],
              ["AgentVisor", "MaintenanceFailures", "Stack", "${AWS::StackName}"],
              ["AgentVisor", "BytesFreed", "Stack", "${AWS::StackName}", {"yAxis": "right"}]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/ApiGateway", "Count", "ApiName", "${AWS::StackName}"],
              ["AWS/ApiGateway", "4XXError", "ApiName", "${AWS::StackName}"],
              ["AWS/ApiGateway", "5XXError", "ApiName", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-api"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-worker"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-guest"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-guest-failure"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-compaction"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-retention"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Agents at work", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
              ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${AWS::StackName}-guest"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${AWS::StackName}-guest", {"stat": "Sum"}]]}}
        ]}

Outputs:
  ApiUrl:
    Value: !Sub https://${RestApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/v1
  ConsoleUrl:
    Value: !Sub https://${RestApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/v1/console
  ApiKeySecret:
    Condition: UsesApiKey
    Description: The secret whose value callers send as x-api-key
    Value: !GetAtt ApiKey.Id
  WebhookSecret:
    Condition: HasWebhooks
    Description: The secret whose value a webhook's receiver checks signatures with
    Value: !GetAtt WebhookSecret.Id
  LinkSecret:
    Condition: SendsNotices
    Description: The secret that signs links. Put a new value in it to rotate the key
    Value: !GetAtt LinkSecret.Id
  StorageUrl:
    Description: AGENTVISOR_STORAGE_URL for a process outside the stack
    Value: !Sub s3://${Bucket}
  TaskQueue:
    Description: AGENTVISOR_TEMPORAL_TASK_QUEUE for a process outside the stack
    Value: !Ref AWS::StackName
  GuestFunction:
    Description: AGENTVISOR_FUNCTIONS_GUEST for a process outside the stack
    Value: !Ref GuestFunction
  WorkerFunction:
    Condition: HasWorkerFunction
    Description: AGENTVISOR_FUNCTIONS_WORKER for a process outside the stack, if self-waking
    Value: !GetAtt WorkerFunction.Arn
  WorkerPolicies:
    Description: The managed policies that a long-lived worker's role needs
    Value: !If
      - SendsNotices
      - !Sub ${BasePolicy},${StoragePolicy},${ErasePolicy},${InvokeGuestPolicy},${NoticePolicy}
      - !Sub ${BasePolicy},${StoragePolicy},${ErasePolicy},${InvokeGuestPolicy}
  TemporalInvokerRole:
    Condition: TemporalInvokesWorker
    Description: The role that Temporal assumes to invoke the worker
    Value: !GetAtt TemporalInvokerRole.Arn
  LogGroup:
    Value: !Ref FunctionLogs
  AlarmTopic:
    Value: !Ref AlarmTopic
