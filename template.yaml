AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: AgentVisor, a serverless runtime that makes AI agents durable

Parameters:
  TemporalAddress:
    Type: String
    Description: The host and port of the Temporal frontend
    AllowedPattern: '^\S+:\d+$'
    ConstraintDescription: must be host:port
  TemporalNamespace:
    Type: String
    Default: default
  ProjectConfig:
    Type: String
    Description: The path of langgraph.json inside the guest function's bundle
    Default: examples/approval/langgraph.json
  GuestMemorySize:
    Type: Number
    Description: Megabytes of memory for one attempt of an agent
    Default: 2048
    MinValue: 512
    MaxValue: 10240

# The worker and the guest invoke each other. Referring to either resource would be a circular
# dependency, so both have fixed names, and every mention spells the name out.
Globals:
  Function:
    CodeUri: .
    Runtime: python3.13
    Architectures: [arm64]
    MemorySize: 1024
    Environment:
      Variables:
        AGENTVISOR_STORAGE_URL: !Sub s3://${Bucket}
        AGENTVISOR_FUNCTIONS_GUEST: !Sub ${AWS::StackName}-guest
        AGENTVISOR_FUNCTIONS_WORKER: !Sub ${AWS::StackName}-worker
        AGENTVISOR_TEMPORAL_TASK_QUEUE: !Ref AWS::StackName
        TEMPORAL_ADDRESS: !Ref TemporalAddress
        TEMPORAL_NAMESPACE: !Ref TemporalNamespace

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  # REST rather than HTTP API: it leaves percent-encoding in a thread id alone.
  RestApi:
    Type: AWS::Serverless::Api
    Properties:
      StageName: v1
      EndpointConfiguration: {Type: REGIONAL}
      Auth:
        DefaultAuthorizer: AWS_IAM
        InvokeRole: NONE # Callers need execute-api:Invoke, and no right to the function itself.

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: functions.api.handler
      Timeout: 29
      Policies:
        - S3CrudPolicy: {BucketName: !Ref Bucket}
        - !Ref InvokeGuest
        - !Ref WakeWorker
      Events:
        Get:
          Type: Api
          Properties: {RestApiId: !Ref RestApi, Path: "/{proxy+}", Method: GET}
        Post:
          Type: Api
          Properties: {RestApiId: !Ref RestApi, Path: "/{proxy+}", Method: POST}

  WorkerFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-worker
      Handler: functions.worker.handler
      Timeout: 900
      RecursiveLoop: Allow
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Policies:
        - S3CrudPolicy: {BucketName: !Ref Bucket}
        - !Ref InvokeGuest
        - !Ref WakeWorker
      Events:
        Backstop:
          Type: Schedule
          Properties:
            Description: Picks up any task whose wake-up was lost
            Schedule: rate(1 minute)

  GuestFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-guest
      Handler: functions.guest.handler
      Timeout: 900
      MemorySize: !Ref GuestMemorySize
      # Guest and worker form a cycle on purpose. A run's restart and time budgets bound it.
      RecursiveLoop: Allow
      EventInvokeConfig:
        # Only the workflow restarts an agent, since only it knows whether that is safe.
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt GuestFailureFunction.Arn}
      Environment:
        Variables:
          AGENTVISOR_PROJECT_CONFIG: !Ref ProjectConfig
      Policies:
        - S3CrudPolicy: {BucketName: !Ref Bucket}
        - !Ref WakeWorker

  GuestFailureFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: functions.guest_failure.handler
      Timeout: 60
      RecursiveLoop: Allow
      Policies:
        - !Ref WakeWorker

  InvokeGuest:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-guest

  WakeWorker:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker

Outputs:
  ApiUrl:
    Description: Requests to it must be signed with SigV4
    Value: !Sub https://${RestApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/v1
  StorageUrl:
    Description: AGENTVISOR_STORAGE_URL for a process outside the stack
    Value: !Sub s3://${Bucket}
