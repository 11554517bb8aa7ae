AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: tablewatch - data quality checks, table watches and dbt runs, with their alerts

Metadata:
  cfn-lint:
    config:
      ignore_checks: [W1033]  # it judges empty defaults that a condition leaves unused

Parameters:
  Environment:
    Type: String
    # It has no default: --parameter-overrides replaces samconfig.toml's whole list, and a default
    # would then put one environment's secrets and config in another's stack.
    AllowedPattern: ^[a-z0-9][a-z0-9_-]{0,31}$
    ConstraintDescription: must be up to 32 lower-case letters, digits, - and _
  Schedules:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: DISABLED pauses every monitor.
  Tick:
    Type: String
    Default: "1"
    AllowedValues: ["1", "5", "15", "cron(* * * * ? *)", "cron(0/5 * * * ? *)", "cron(0/15 * * * ? *)"]
    ConstraintDescription: must be 1, 5 or 15
    Description: Minutes between each monitor's looks for units that are due. A tick queries no warehouse.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: ^([^@\s,]+@[^@\s,]+)?$
    ConstraintDescription: must be one email address
    Description: Who hears when tablewatch itself is in trouble. Required in prod.
  RetentionDays:
    Type: Number
    Default: 400
    MinValue: 1
    Description: How long results and run history are kept. Current state never expires.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
  MemorySize:
    Type: Number
    Default: 1024
    MinValue: 512
    MaxValue: 10240
    Description: Megabytes for each function. A new AWS account allows 3008 at most.
  Dashboard:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: DISABLED leaves out the CloudWatch dashboard, and the metrics that only it uses.
  Tracing:
    Type: String
    Default: DISABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: ENABLED traces each invocation, and its calls to AWS, with X-Ray.
  ExistingTable:
    Type: String
    Default: ""
    AllowedPattern: ^[\w.-]*$
    ConstraintDescription: must be a table's name, not its ARN
    Description: The table that a deleted stack has left, to carry on with its state.
  ExistingBucket:
    Type: String
    Default: ""
    AllowedPattern: ^[a-z0-9.-]*$
    ConstraintDescription: must be a bucket's name, not its ARN or address
    Description: That stack's bucket.
  AthenaDatabase:
    Type: String
    Default: ""
    AllowedPattern: ^[a-z0-9_]*$
    ConstraintDescription: must be lower-case letters, digits and _
    Description: In place of tablewatch_<environment>, which only one stack in a region can have.
  OtherSecrets:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[^,\s]+(,arn:[^,\s]+)*)?$
    ConstraintDescription: must be ARNs, with commas and no spaces between them
    Description: ARNs of secrets that the config names outside tablewatch/<environment>/.
  RdsIamUsers:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[\w-]+:rds-db:[^,\s]+(,arn:[\w-]+:rds-db:[^,\s]+)*)?$
    ConstraintDescription: must be rds-db ARNs of database users, with commas and no spaces between them
    Description: Database users that connections log in as with IAM authentication.
  RotatedSecret1:
    Type: String
    Default: ""
    Description: Name of a connection's secret to rotate.
  RotatedSecret2:
    Type: String
    Default: ""
    Description: Another.
  RotatedSecret3:
    Type: String
    Default: ""
    Description: Another.
  RotationDays:
    Type: Number
    Default: 30
    MinValue: 1
    MaxValue: 365
  SubnetIds:
    Type: String
    Default: ""
    Description: Private subnets for the functions, with commas between them. Empty for no VPC.
  SecurityGroupIds:
    Type: String
    Default: ""
    Description: Security groups for the functions, with commas between them.
  PermissionsBoundary:
    Type: String
    Default: ""
    Description: ARN of a policy to set as every role's boundary.
  KmsKeyArn:
    Type: String
    Default: ""
    Description: ARN of a key for the table, bucket, topics, queues and logs, in place of AWS's.
  HttpsProxy:
    Type: String
    Default: ""
    Description: Sets HTTPS_PROXY.
  NoProxy:
    Type: String
    Default: ""
    Description: Sets NO_PROXY.
  CaBundle:
    Type: String
    Default: ""
    Description: A PEM file in the config folder, holding every authority to trust.

Rules:
  ProdHasAnAlarmAddress:
    RuleCondition: !Equals [!Ref Environment, prod]
    Assertions:
      - Assert: !Not [!Equals [!Ref AlarmEmail, ""]]
        AssertDescription: Set AlarmEmail in samconfig.toml; prod must not fail unheard.
  SubnetsComeWithSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds.
  ATableComesWithItsBucket:
    Assertions:
      - Assert: !Or
          - !And [!Equals [!Ref ExistingTable, ""], !Equals [!Ref ExistingBucket, ""]]
          - !And [!Not [!Equals [!Ref ExistingTable, ""]], !Not [!Equals [!Ref ExistingBucket, ""]]]
        AssertDescription: Set both ExistingTable and ExistingBucket; the records point at the files.

Mappings:
  Partitions:
    aws: {Console: console.aws.amazon.com}
    aws-cn: {Console: console.amazonaws.cn}
    aws-us-gov: {Console: console.amazonaws-us-gov.com}

Conditions:
  Scheduled: !Equals [!Ref Schedules, ENABLED]
  TickInMinutes: !Or [!Equals [!Ref Tick, "1"], !Equals [!Ref Tick, "5"], !Equals [!Ref Tick, "15"]]
  HasDashboard: !Equals [!Ref Dashboard, ENABLED]
  Traced: !Equals [!Ref Tracing, ENABLED]
  NewStore: !Equals [!Ref ExistingTable, ""]
  UsualDatabase: !Equals [!Ref AthenaDatabase, ""]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasOtherSecrets: !Not [!Equals [!Ref OtherSecrets, ""]]
  HasRdsIamUsers: !Not [!Equals [!Ref RdsIamUsers, ""]]
  InVpc: !Not [!Equals [!Ref SubnetIds, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  Rotates1: !Not [!Equals [!Ref RotatedSecret1, ""]]
  Rotates2: !Not [!Equals [!Ref RotatedSecret2, ""]]
  Rotates3: !Not [!Equals [!Ref RotatedSecret3, ""]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Handler: app.handler
    MemorySize: !Ref MemorySize
    Timeout: 900
    Tracing: !If [Traced, Active, PassThrough]
    Layers: [!Ref ConfigLayer, !Ref CoreLayer]
    VpcConfig: !If
      - InVpc
      - SubnetIds: !Split [",", !Ref SubnetIds]
        SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
      - !Ref AWS::NoValue
    Environment:
      Variables:
        TABLEWATCH_ENVIRONMENT: !Ref Environment
        TABLEWATCH_STACK: !Ref AWS::StackName
        TABLEWATCH_CONFIG_LAYER: !Ref ConfigLayer
        TABLEWATCH_DASHBOARD: !Ref Dashboard
        TABLEWATCH_TRACING: !Ref Tracing
        TABLEWATCH_TABLE: !GetAtt TableName.Value
        TABLEWATCH_BUCKET: !GetAtt BucketName.Value
        TABLEWATCH_EVENTS_TOPIC: !Ref EventsTopic
        TABLEWATCH_MAIL_TOPIC: !Ref MailTopic
        TABLEWATCH_ALARMS_TOPIC: !Ref AlarmsTopic
        TABLEWATCH_QUEUE: !Ref Queue
        TABLEWATCH_CA_BUNDLE: !Ref CaBundle
        HOME: /tmp  # drivers keep caches there
        SNOWFLAKE_DISABLE_PLATFORM_DETECTION: "true"
        NO_GCE_CHECK: "true"
        HTTPS_PROXY: !Ref HttpsProxy
        NO_PROXY: !Ref NoProxy

Resources:

  # ---- Layers ----

  ConfigLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      WorkingDirectory: .
    Properties:
      LayerName: !Sub ${AWS::StackName}-config
      Description: The config folder
      ContentUri: layers
      CompatibleRuntimes: [python3.13]

  DriversLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      # SAM passes make no parameter, so the environment picks a makefile. Building the config
      # layer, which comes first, writes one for each environment.
      ContextPath: !Sub .aws-sam/environments/${Environment}
      WorkingDirectory: .
    Properties:
      LayerName: !Sub ${AWS::StackName}-drivers
      Description: Drivers for this environment's connections
      ContentUri: layers
      CompatibleRuntimes: [python3.13]

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      WorkingDirectory: .
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      Description: tablewatch and its libraries
      ContentUri: layers
      CompatibleRuntimes: [python3.13]

  # ---- The store, which outlives the stack ----

  Table:
    Type: AWS::DynamoDB::Table
    Condition: NewStore
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true, RecoveryPeriodInDays: 7}
      SSESpecification: !If
        - HasKey
        - {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}
        - {SSEEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    Condition: NewStore
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: true
            ServerSideEncryptionByDefault: !If
              - HasKey
              - {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              - {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      # `backup --from-table` needs the blobs that a past table pointed at, so they are kept as long.
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - {Id: results, Status: Enabled, Prefix: results/, ExpirationInDays: !Ref RetentionDays}
          - {Id: runs, Status: Enabled, Prefix: runs/, ExpirationInDays: !Ref RetentionDays}
          - Id: reports
            Status: Enabled
            Prefix: report/
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: deleted
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 7}
            ExpiredObjectDeleteMarker: true

  # A template has no variables, so these hold the choice between a new store and an existing one.
  # Everything else refers to the store through them.

  TableName:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !If [NewStore, !Ref Table, !Ref ExistingTable]}

  TableArn:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName.Value}

  BucketName:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !If [NewStore, !Ref Bucket, !Ref ExistingBucket]}

  BucketArn:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !Sub "arn:${AWS::Partition}:s3:::${BucketName.Value}"}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !GetAtt BucketName.Value
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt BucketArn.Value, !Sub "${BucketArn.Value}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  Database:
    Type: AWS::Glue::Database
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseInput:
        Name: !If
          - UsualDatabase
          - !Join [_, !Split ["-", !Sub "tablewatch_${Environment}"]]
          - !Ref AthenaDatabase

  ResultsTable:
    Type: AWS::Glue::Table
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseName: !Ref Database
      TableInput:
        Name: dq_results
        TableType: EXTERNAL_TABLE
        PartitionKeys: [{Name: day, Type: string}]
        Parameters:
          classification: json
          projection.enabled: "true"
          projection.day.type: date
          projection.day.format: yyyy-MM-dd
          projection.day.range: !Sub NOW-${RetentionDays}DAYS,NOW
        StorageDescriptor:
          Location: !Sub s3://${BucketName.Value}/results/
          InputFormat: org.apache.hadoop.mapred.TextInputFormat
          OutputFormat: org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat
          SerdeInfo:
            SerializationLibrary: org.apache.hive.hcatalog.data.JsonSerDe
            Parameters:
              timestamp.formats: "yyyy-MM-dd'T'HH:mm:ss'Z',yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'"
          Columns:
            - {Name: check_id, Type: string}
            - {Name: check_type, Type: string}
            - {Name: table_name, Type: string}
            - {Name: status, Type: string}
            - {Name: severity, Type: string}
            - {Name: state_change, Type: string}
            - {Name: metric_value, Type: double}
            - {Name: threshold_value, Type: double}
            - {Name: metric_name, Type: string}
            - {Name: details, Type: string}
            - {Name: check_timestamp, Type: timestamp}
            - {Name: catalog_name, Type: string}
            - {Name: environment, Type: string}
            - {Name: bundle_name, Type: string}
            - {Name: run_id, Type: string}

  # ---- Events, and the stack's own alarms ----

  EventsTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, alias/aws/sns]

  MailTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, alias/aws/sns]

  AlarmsTopic:
    Type: AWS::SNS::Topic
    Properties:
      # CloudWatch cannot publish to a topic under AWS's own key.
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AlarmsSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmsTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 720  # six of the notifier's timeouts
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      # The notifier's pauses double from two seconds, so twelve tries span about an hour.
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 12}

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: sns.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition: {ArnEquals: {"aws:SourceArn": !Ref EventsTopic}}

  QueueSubscription:
    Type: AWS::SNS::Subscription
    DependsOn: QueuePolicy
    Properties:
      TopicArn: !Ref EventsTopic
      Protocol: sqs
      Endpoint: !GetAtt Queue.Arn
      RawMessageDelivery: true

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An alert has gone undelivered for an hour. The notifier's log says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  NotifierStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The notifier is not reading its queue.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt Queue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 4200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  # The next tick makes up for a throttle, so only repeated ones are worth an alarm. The monitors
  # share one quota and tick together, so the checks function stands for all three.

  NotifierThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Lambda keeps throttling the notifier function, so alerts are late.
        Ask AWS to raise the account's quota of concurrent executions.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref NotifierFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 9
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  ChecksThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Lambda keeps throttling the checks function, so runs are late.
        Ask AWS to raise the account's quota of concurrent executions.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref ChecksFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 9
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  Overview:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}  # all regions share these names
      DashboardBody: !Sub |
        {"start": "-P1D", "widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Open incidents", "stat": "Maximum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["tablewatch", "OpenIncidents", "service", "${ChecksFunction}", {"label": "checks"}],
              ["tablewatch", "OpenIncidents", "service", "${WatchesFunction}", {"label": "watches"}],
              ["tablewatch", "OpenIncidents", "service", "${DbtFunction}", {"label": "dbt"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Query errors", "stat": "Sum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["tablewatch", "QueryErrors", "service", "${ChecksFunction}", {"label": "checks"}],
              ["tablewatch", "QueryErrors", "service", "${WatchesFunction}", {"label": "watches"}],
              ["tablewatch", "QueryErrors", "service", "${DbtFunction}", {"label": "dbt"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Delivery lag, seconds", "stat": "Maximum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["tablewatch", "DeliveryLag", "service", "${NotifierFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Longest run, seconds", "stat": "Maximum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["tablewatch", "RunTime", "service", "${ChecksFunction}", {"label": "checks"}],
              ["tablewatch", "RunTime", "service", "${WatchesFunction}", {"label": "watches"}],
              ["tablewatch", "RunTime", "service", "${DbtFunction}", {"label": "dbt"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Tables read and skipped", "stat": "Sum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["tablewatch", "TablesRead", "service", "${ChecksFunction}"],
              ["tablewatch", "TablesSkipped", "service", "${ChecksFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Ticks", "stat": "Sum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["tablewatch", "Ticks", "service", "${ChecksFunction}", {"label": "checks"}],
              ["tablewatch", "Ticks", "service", "${WatchesFunction}", {"label": "watches"}],
              ["tablewatch", "Ticks", "service", "${DbtFunction}", {"label": "dbt"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function errors", "stat": "Sum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${ChecksFunction}", {"label": "checks"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${WatchesFunction}", {"label": "watches"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${DbtFunction}", {"label": "dbt"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${NotifierFunction}", {"label": "notifier"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${ReportFunction}", {"label": "report"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${RotationFunction}", {"label": "rotation"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Throttles", "stat": "Sum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${ChecksFunction}", {"label": "checks"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${WatchesFunction}", {"label": "watches"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${DbtFunction}", {"label": "dbt"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${NotifierFunction}", {"label": "notifier"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Waiting for the notifier", "stat": "Maximum", "period": 900, "region": "${AWS::Region}",
            "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${Queue.QueueName}", {"label": "queued"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}", {"label": "dead letters"}]]}}
        ]}

  # ---- Rights that several roles share ----

  FunctionPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [kms:Decrypt, kms:GenerateDataKey]
            Resource: !If
              - HasKey
              - !Ref KmsKeyArn
              - !Sub arn:${AWS::Partition}:kms:${AWS::Region}:${AWS::AccountId}:key/*
            Condition:
              StringLike:
                kms:ViaService: !If
                  - HasKey
                  - "*.amazonaws.com"
                  - !Sub sns.${AWS::Region}.amazonaws.com
          - !If
            - Traced
            - Effect: Allow
              Action: [xray:PutTelemetryRecords, xray:PutTraceSegments]
              Resource: "*"
            - !Ref AWS::NoValue
          - !If
            - InVpc
            # Lambda needs these to join the VPC. The condition keeps them from the code.
            - Effect: Allow
              Action:
                - ec2:AssignPrivateIpAddresses
                - ec2:CreateNetworkInterface
                - ec2:DeleteNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
              Condition: {"Null": {"lambda:SourceFunctionArn": "true"}}
            - !Ref AWS::NoValue

  StorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt TableArn.Value
          - Effect: Allow
            Action: s3:ListBucket  # without it, S3 answers "denied" for "missing"
            Resource: !GetAtt BucketArn.Value
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${BucketArn.Value}/spilled/*

  MonitorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow  # any kind of record, since a rename moves all of a unit's
            Action: [dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:Scan]
            Resource: !GetAtt TableArn.Value
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${BucketArn.Value}/config/*
          - Effect: Allow
            Action: sns:Publish
            Resource: [!Ref EventsTopic, !Ref MailTopic, !Ref AlarmsTopic]
          - Effect: Allow
            Action: sns:ListSubscriptionsByTopic
            Resource: !Ref MailTopic
          - Effect: Allow
            Action: lambda:GetAccountSettings  # to keep within the account's concurrency
            Resource: "*"
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Split
              - ","
              - !Sub
                - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tablewatch/${Environment}/*${Others}
                - Others: !If [HasOtherSecrets, !Sub ",${OtherSecrets}", ""]
            Condition:
              StringEqualsIfExists: {"aws:ResourceTag/tablewatch-reader": monitors}
          - !If
            - HasRdsIamUsers
            - Effect: Allow
              Action: rds-db:connect
              Resource: !Split [",", !Ref RdsIamUsers]
            - !Ref AWS::NoValue

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {Service: scheduler.amazonaws.com}
            Condition: {StringEquals: {"aws:SourceAccount": !Ref AWS::AccountId}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      Policies:
        - PolicyName: tick
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !GetAtt ChecksFunction.Arn
                  - !GetAtt WatchesFunction.Arn
                  - !GetAtt DbtFunction.Arn
                  - !GetAtt ReportFunction.Arn
                  - !GetAtt NotifierFunction.Arn
                  - !GetAtt RotationFunction.Arn

  # Lambda takes the network from a function that is idle in a VPC for 14 days, and then fails its
  # calls for minutes. These two are needed even with no ticks, so they are called daily.

  NotifierPing:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(1 day)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt NotifierFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: '{"ping": true}'

  RotationPing:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(1 day)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt RotationFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: '{"ping": true}'

  # ---- Checks ----

  ChecksFunction:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-checks
      CodeUri: functions/checks
      Role: !GetAtt ChecksRole.Arn
      Layers: [!Ref DriversLayer]
      Environment:
        Variables:
          TABLEWATCH_ALARM_EMAIL: !Ref AlarmEmail  # doctor looks for its subscription
      # The next tick is the retry.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}

  ChecksSchedule:
    Type: AWS::Scheduler::Schedule
    Properties:
      ScheduleExpression: !If [TickInMinutes, !Sub "cron(0/${Tick} * * * ? *)", !Ref Tick]
      State: !Ref Schedules
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ChecksFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: "{}"
        RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  ChecksRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref FunctionPolicy, !Ref StorePolicy, !Ref MonitorPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ChecksLogs.Arn
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-checks
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${BucketArn.Value}/state/checks-*
              - Effect: Allow # `tablewatch repair` restores a damaged run from the history
                Action: s3:GetObject
                Resource: !Sub ${BucketArn.Value}/runs/*/checks-*
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub ${BucketArn.Value}/results/*/checks-*
                  - !Sub ${BucketArn.Value}/runs/*/checks-*
              - Effect: Allow
                Action: sns:ListSubscriptionsByTopic  # for doctor
                Resource: [!Ref EventsTopic, !Ref AlarmsTopic]

  ChecksLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-checks
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  ChecksErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The checks function failed. Its log gives the cause.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref ChecksFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  ChecksStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Scheduled
    Properties:
      AlarmDescription: The checks monitor has finished no tick for 30 minutes.
      Namespace: tablewatch
      MetricName: Ticks
      Dimensions: [{Name: service, Value: !Ref ChecksFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  # ---- Watches ----

  WatchesFunction:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-watches
      CodeUri: functions/watches
      Role: !GetAtt WatchesRole.Arn
      Layers: [!Ref DriversLayer]
      EphemeralStorage: {Size: 10240}  # a large table is sorted on disk
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}

  WatchesSchedule:
    Type: AWS::Scheduler::Schedule
    Properties:
      ScheduleExpression: !If [TickInMinutes, !Sub "cron(0/${Tick} * * * ? *)", !Ref Tick]
      State: !Ref Schedules
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt WatchesFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: "{}"
        RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  WatchesRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref FunctionPolicy, !Ref StorePolicy, !Ref MonitorPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WatchesLogs.Arn
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-watches
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${BucketArn.Value}/state/watches-*
              - Effect: Allow # `tablewatch repair` restores a damaged run from the history
                Action: s3:GetObject
                Resource: !Sub ${BucketArn.Value}/runs/*/watches-*
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub ${BucketArn.Value}/runs/*/watches-*

  WatchesLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-watches
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  WatchesErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The watches function failed. Its log gives the cause.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref WatchesFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  WatchesStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Scheduled
    Properties:
      AlarmDescription: The watches monitor has finished no tick for 30 minutes.
      Namespace: tablewatch
      MetricName: Ticks
      Dimensions: [{Name: service, Value: !Ref WatchesFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  # ---- dbt ----

  DbtFunction:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-dbt
      CodeUri: functions/dbt
      Role: !GetAtt DbtRole.Arn
      Layers: [!Ref DriversLayer]
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}

  DbtSchedule:
    Type: AWS::Scheduler::Schedule
    Properties:
      ScheduleExpression: !If [TickInMinutes, !Sub "cron(0/${Tick} * * * ? *)", !Ref Tick]
      State: !Ref Schedules
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt DbtFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: "{}"
        RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  DbtRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref FunctionPolicy, !Ref StorePolicy, !Ref MonitorPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt DbtLogs.Arn
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-dbt
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${BucketArn.Value}/state/dbt-*
              - Effect: Allow # `tablewatch repair` restores a damaged run from the history
                Action: s3:GetObject
                Resource: !Sub ${BucketArn.Value}/runs/*/dbt-*
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub ${BucketArn.Value}/runs/*/dbt-*

  DbtLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-dbt
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  DbtErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dbt function failed. Its log gives the cause.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref DbtFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  DbtStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Scheduled
    Properties:
      AlarmDescription: The dbt monitor has finished no tick for 30 minutes.
      Namespace: tablewatch
      MetricName: Ticks
      Dimensions: [{Name: service, Value: !Ref DbtFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  # ---- The notifier ----

  NotifierFunction:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-notifier
      CodeUri: functions/notifier
      Role: !GetAtt NotifierRole.Arn
      Timeout: 120
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}
      Environment:
        Variables:
          # The console's page for the report: it needs a sign-in, and does not expire.
          TABLEWATCH_REPORT_URL: !Sub
            - https://${Host}/s3/object/${BucketName.Value}?region=${AWS::Region}&prefix=report/index.html
            - Host: !FindInMap [Partitions, !Ref AWS::Partition, Console]
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0  # any window can hold an alert for 20 seconds
            FunctionResponseTypes: [ReportBatchItemFailures]

  NotifierSchedule:  # for reactions in Slack, and the summary
    Type: AWS::Scheduler::Schedule
    Properties:
      ScheduleExpression: !If [TickInMinutes, !Sub "cron(0/${Tick} * * * ? *)", !Ref Tick]
      State: !Ref Schedules
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt NotifierFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: '{"tick": true}'
        RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  NotifierRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref FunctionPolicy, !Ref StorePolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt NotifierLogs.Arn
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt TableArn.Value
                Condition:
                  "ForAllValues:StringEquals":
                    dynamodb:LeadingKeys: [ack, alarm, cursor, lease, ledger, outage, pause, reactions, roster, summary]
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub ${BucketArn.Value}/report/index.html  # a mailed summary attaches it
                  - !Sub ${BucketArn.Value}/runs/*
                  - !Sub ${BucketArn.Value}/state/*
              - Effect: Allow
                Action:
                  - sqs:ChangeMessageVisibility
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ReceiveMessage
                  - sqs:SendMessage
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref AlarmsTopic
              - Effect: Allow
                Action: [ses:SendEmail, ses:SendRawEmail]
                Resource:
                  - !Sub arn:${AWS::Partition}:ses:*:${AWS::AccountId}:identity/*
                  - !Sub arn:${AWS::Partition}:ses:*:${AWS::AccountId}:configuration-set/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tablewatch/${Environment}/*${Others}
                    - Others: !If [HasOtherSecrets, !Sub ",${OtherSecrets}", ""]
                Condition:
                  StringEqualsIfExists: {"aws:ResourceTag/tablewatch-reader": notifier}
              - Effect: Deny  # OtherSecrets may list a database's master password, for the monitors
                Action: secretsmanager:*
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:*:*:secret:rds!*

  NotifierLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-notifier
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  NotifierErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The notifier function failed. Its log gives the cause.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref NotifierFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  # ---- The report ----

  ReportFunction:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-report
      CodeUri: functions/report
      Role: !GetAtt ReportRole.Arn
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}

  ReportSchedule:
    Type: AWS::Scheduler::Schedule
    Properties:
      ScheduleExpression: !If [TickInMinutes, !Sub "cron(0/${Tick} * * * ? *)", !Ref Tick]
      State: !Ref Schedules
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ReportFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: "{}"
        RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  ReportRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref FunctionPolicy, !Ref StorePolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReportLogs.Arn
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt TableArn.Value
                Condition:
                  "ForAllValues:StringEquals":
                    dynamodb:LeadingKeys: [digest, lease, report]
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub ${BucketArn.Value}/results/*
                  - !Sub ${BucketArn.Value}/runs/*
                  - !Sub ${BucketArn.Value}/state/*
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${BucketArn.Value}/report/index.html

  ReportLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-report
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  ReportErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The report function failed. Its log gives the cause.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref ReportFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  # ---- Rotation ----

  RotationFunction:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-rotation
      CodeUri: functions/rotation
      Role: !GetAtt RotationRole.Arn
      Layers: [!Ref DriversLayer]

  RotationRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref FunctionPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RotationLogs.Arn
              - Effect: Allow
                Action:
                  - secretsmanager:DescribeSecret
                  - secretsmanager:GetSecretValue
                  - secretsmanager:ListSecretVersionIds
                  - secretsmanager:PutSecretValue
                  - secretsmanager:UpdateSecretVersionStage
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tablewatch/${Environment}/*${Others}
                    - Others: !If [HasOtherSecrets, !Sub ",${OtherSecrets}", ""]
                Condition:
                  StringEqualsIfExists: {"aws:ResourceTag/tablewatch-reader": monitors}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tablewatch-admin/${Environment}/*
              - Effect: Deny  # OtherSecrets may list a database's master password, for the monitors
                Action: secretsmanager:*
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:*:*:secret:rds!*

  RotationLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-rotation
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  RotationErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The rotation function failed. Its log gives the cause.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref RotationFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 6
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmsTopic]
      OKActions: [!Ref AlarmsTopic]

  RotationPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref RotationFunction
      Action: lambda:InvokeFunction
      Principal: secretsmanager.amazonaws.com
      SourceAccount: !Ref AWS::AccountId

  Rotation1:
    Type: AWS::SecretsManager::RotationSchedule
    Condition: Rotates1
    DependsOn: RotationPermission
    Properties:
      SecretId: !Ref RotatedSecret1
      RotationLambdaARN: !GetAtt RotationFunction.Arn
      RotationRules: {AutomaticallyAfterDays: !Ref RotationDays}
      RotateImmediatelyOnUpdate: false

  Rotation2:
    Type: AWS::SecretsManager::RotationSchedule
    Condition: Rotates2
    DependsOn: RotationPermission
    Properties:
      SecretId: !Ref RotatedSecret2
      RotationLambdaARN: !GetAtt RotationFunction.Arn
      RotationRules: {AutomaticallyAfterDays: !Ref RotationDays}
      RotateImmediatelyOnUpdate: false

  Rotation3:
    Type: AWS::SecretsManager::RotationSchedule
    Condition: Rotates3
    DependsOn: RotationPermission
    Properties:
      SecretId: !Ref RotatedSecret3
      RotationLambdaARN: !GetAtt RotationFunction.Arn
      RotationRules: {AutomaticallyAfterDays: !Ref RotationDays}
      RotateImmediatelyOnUpdate: false

  # ---- Rights for the command line's --stack. The stack attaches them to no one. ----

  ViewerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reads tablewatch's state and history, which hold the rows that watches keep.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:Scan]
            Resource: !GetAtt TableArn.Value
          - Effect: Allow
            Action: [s3:GetObject, s3:ListBucket]
            Resource: [!GetAtt BucketArn.Value, !Sub "${BucketArn.Value}/*"]
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": "*.amazonaws.com"}}
            - !Ref AWS::NoValue

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: With the viewer's policy, runs, acknowledges, silences, subscribes and redrives.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt TableArn.Value
            Condition:
              "ForAllValues:StringEquals":
                dynamodb:LeadingKeys: [accepted, ack, monitors, silence]
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${BucketArn.Value}/spilled/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource:
              - !GetAtt ChecksFunction.Arn
              - !GetAtt WatchesFunction.Arn
              - !GetAtt DbtFunction.Arn
              - !GetAtt NotifierFunction.Arn
              - !GetAtt RotationFunction.Arn
          - Effect: Allow
            Action:
              - sns:GetSubscriptionAttributes
              - sns:ListSubscriptionsByTopic
              - sns:SetSubscriptionAttributes
              - sns:Subscribe
              - sns:Unsubscribe
            Resource: [!Ref EventsTopic, !Ref MailTopic]
          - Effect: Allow
            Action: [sqs:ChangeMessageVisibility, sqs:DeleteMessage, sqs:ReceiveMessage]
            Resource: !GetAtt DeadLetterQueue.Arn
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn

  IngestPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: With the viewer's policy, commits and publishes a dbt Core run.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt TableArn.Value
            Condition:
              "ForAllValues:StringEquals":
                dynamodb:LeadingKeys: [built, commit, cursor, lease]
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: [!Sub "${BucketArn.Value}/spilled/*", !Sub "${BucketArn.Value}/state/dbt-*"]
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub ${BucketArn.Value}/runs/*/dbt-*
          - Effect: Allow
            Action: sns:Publish
            Resource: [!Ref EventsTopic, !Ref MailTopic]
          - Effect: Allow
            Action: sns:ListSubscriptionsByTopic
            Resource: !Ref MailTopic
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn

  PushPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Pushes suites, watches and contracts. It reads no state, and changes no settings.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem]
            Resource: !GetAtt TableArn.Value
            Condition:
              "ForAllValues:StringEquals":
                dynamodb:LeadingKeys: [config]
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub ${BucketArn.Value}/config/*
          - Effect: Allow  # they validate the files, and compare them with the live ones
            Action: lambda:InvokeFunction
            Resource: [!GetAtt ChecksFunction.Arn, !GetAtt WatchesFunction.Arn]
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": "*.amazonaws.com"}}
            - !Ref AWS::NoValue

  RestorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: With the viewer's policy, replaces all of tablewatch's state with a backup.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt TableArn.Value
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${BucketArn.Value}/*

Outputs:
  Environment: {Value: !Ref Environment}
  Table: {Value: !GetAtt TableName.Value}
  Bucket: {Value: !GetAtt BucketName.Value}
  Database: {Value: !Ref Database}
  EventsTopic: {Value: !Ref EventsTopic}
  MailTopic: {Value: !Ref MailTopic}
  AlarmsTopic: {Value: !Ref AlarmsTopic}
  Queue: {Value: !Ref Queue}
  DeadLetterQueue: {Value: !Ref DeadLetterQueue}
  ViewerPolicy: {Value: !Ref ViewerPolicy}
  OperatorPolicy: {Value: !Ref OperatorPolicy}
  IngestPolicy: {Value: !Ref IngestPolicy}
  PushPolicy: {Value: !Ref PushPolicy}
  RestorePolicy: {Value: !Ref RestorePolicy}
  MonitorRoles:  # for a warehouse that trusts an AWS role in place of a secret
    Value: !Sub ${ChecksRole.Arn},${WatchesRole.Arn},${DbtRole.Arn}
  ConfigLayer: {Value: !Ref ConfigLayer}
  DashboardUrl:
    Condition: HasDashboard
    Value: !Sub
      - https://${Host}/cloudwatch/home?region=${AWS::Region}#dashboards/dashboard/${Overview}
      - Host: !FindInMap [Partitions, !Ref AWS::Partition, Console]
  ReportUrl:
    Value: !Sub
      - https://${Host}/s3/object/${BucketName.Value}?region=${AWS::Region}&prefix=report/index.html
      - Host: !FindInMap [Partitions, !Ref AWS::Partition, Console]
  ChecksFunction: {Value: !Ref ChecksFunction}
  WatchesFunction: {Value: !Ref WatchesFunction}
  DbtFunction: {Value: !Ref DbtFunction}
  NotifierFunction: {Value: !Ref NotifierFunction}
  ReportFunction: {Value: !Ref ReportFunction}
  RotationFunction: {Value: !Ref RotationFunction}
