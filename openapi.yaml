openapi: 3.1.0
info:
  title: Hingeon
  summary: Tells what an ONNX model's predictions hinge on.
  version: 0.1.0
paths:
  /v1/jobs:
    post:
      tags:
      - jobs
      summary: Submit Job
      description: Start an audit. If it fails within the wait, the answer is the job's own problem.
      operationId: submit_job
      parameters:
      - name: prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait` or `wait=SECONDS` (at most 60) answers once the job is final.'
          examples:
          - wait
          title: Prefer
        description: '`wait` or `wait=SECONDS` (at most 60) answers once the job is final.'
      - name: idempotency-key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[ -~]{1,255}$
          - type: 'null'
          description: Sending the same key, files and options again gives the same job.
          title: Idempotency-Key
        description: Sending the same key, files and options again gives the same job.
      responses:
        '202':
          description: The job was accepted. Location names it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          description: The job ended within the wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          description: The body cannot be parsed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: The body is past a size limit.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '415':
          description: The body's type is not one that this route takes.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: The caller's queue is full. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                model:
                  type: string
                  format: binary
                  description: An ONNX file.
                model_data:
                  type: array
                  items:
                    type: string
                    format: binary
                    description: An external weights file, under the name that the model gives it.
                data:
                  type: string
                  format: binary
                  description: CSV, TSV, Parquet, xlsx, JSON, JSON Lines, .npy or .npz.
                spec:
                  $ref: '#/components/schemas/JobRequest'
                  description: The fields as one JSON object, as text or a file.
                target:
                  anyOf:
                  - type: string
                  - items:
                      type: string
                    minItems: 1
                    type: array
                    uniqueItems: true
                  - type: 'null'
                  default: null
                  description: The label column, or a list for a model with several outputs.
                  title: Target
                scoring:
                  anyOf:
                  - type: string
                  - items:
                      type: string
                    minItems: 1
                    type: array
                    uniqueItems: true
                  - type: 'null'
                  default: null
                  description: 'scikit-learn scorer names. Default: neg_mean_squared_error; neg_brier_score
                    for

                    classifiers; accuracy for classifiers without probabilities.'
                  title: Scoring
                n_repeats:
                  default: 10
                  description: How many times each feature is shuffled.
                  minimum: 1
                  title: N Repeats
                  type: integer
                seed:
                  default: 0
                  description: 'scikit-learn''s random_state: the same seed gives the same shuffles.'
                  exclusiveMaximum: 4294967296
                  minimum: 0
                  title: Seed
                  type: integer
                positive_class:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                  - type: 'null'
                  default: null
                  description: 'The class that binary F1, precision, recall, Jaccard and average precision
                    are about.

                    Needed unless the labels are 0/1 or false/true.'
                  title: Positive Class
                sample_weight:
                  anyOf:
                  - type: string
                  - type: 'null'
                  default: null
                  description: A column of row weights.
                  title: Sample Weight
                groups:
                  anyOf:
                  - additionalProperties:
                      items:
                        type: string
                      minItems: 1
                      type: array
                      uniqueItems: true
                    type: object
                  - type: 'null'
                  default: null
                  description: 'Columns to score as one, as {"name": [columns]}. Other columns stay single.'
                  title: Groups
                only:
                  anyOf:
                  - items:
                      type: string
                    minItems: 1
                    type: array
                    uniqueItems: true
                  - type: 'null'
                  default: null
                  description: Score just these features or groups.
                  title: Only
                max_rows:
                  anyOf:
                  - minimum: 2
                    type: integer
                  - type: 'null'
                  default: null
                  description: Use a seeded sample of this many rows, for the baseline too.
                  title: Max Rows
                features:
                  anyOf:
                  - items:
                      type: string
                    minItems: 1
                    type: array
                    uniqueItems: true
                  - type: 'null'
                  default: null
                  description: 'The columns in the model''s order. Default: by input name, else the table''s
                    order without

                    the columns that other fields name.'
                  title: Features
                inputs:
                  anyOf:
                  - additionalProperties:
                      items:
                        type: string
                      minItems: 1
                      type: array
                      uniqueItems: true
                    type: object
                  - type: 'null'
                  default: null
                  description: 'The columns of each model input, as {"input name": [columns]}.'
                  title: Inputs
                categories:
                  anyOf:
                  - additionalProperties:
                      items:
                        anyOf:
                        - type: boolean
                        - type: integer
                        - type: number
                        - type: string
                      minItems: 1
                      type: array
                      uniqueItems: true
                    type: object
                  - type: 'null'
                  default: null
                  description: 'For models that want category codes, {"column": [levels]}: a level''s
                    code is its position.'
                  title: Categories
                task:
                  anyOf:
                  - enum:
                    - regression
                    - classification
                    type: string
                  - type: 'null'
                  default: null
                  description: What the model does. Inferred unless ambiguous.
                  title: Task
                output:
                  anyOf:
                  - type: string
                  - type: 'null'
                  default: null
                  description: The model output to score. Inferred unless ambiguous.
                  title: Output
                output_kind:
                  anyOf:
                  - enum:
                    - value
                    - probability
                    - logit
                    - margin
                    type: string
                  - type: 'null'
                  default: null
                  description: What that output holds. Inferred unless ambiguous.
                  title: Output Kind
                classes:
                  anyOf:
                  - items:
                      anyOf:
                      - type: boolean
                      - type: integer
                      - type: number
                      - type: string
                    minItems: 1
                    type: array
                    uniqueItems: true
                  - type: 'null'
                  default: null
                  description: The labels in the order of the output's columns. Inferred unless ambiguous.
                  title: Classes
                reference_prediction:
                  anyOf:
                  - type: string
                  - items:
                      type: string
                    minItems: 1
                    type: array
                    uniqueItems: true
                  - type: 'null'
                  default: null
                  description: Column(s) of the original model's predictions, to check the export against.
                  title: Reference Prediction
                encoding:
                  anyOf:
                  - type: string
                  - type: 'null'
                  default: null
                  description: 'A text table''s encoding. Default: UTF-8, UTF-16 or cp1252, whichever
                    fits.'
                  title: Encoding
                engine:
                  default: auto
                  description: onnxruntime runs every prediction through the runtime; auto uses the model's
                    structure.
                  enum:
                  - auto
                  - onnxruntime
                  title: Engine
                  type: string
                dry_run:
                  default: false
                  description: Give only the wiring, the baseline, the findings and a cost estimate.
                  title: Dry Run
                  type: boolean
                methods:
                  default:
                  - permutation
                  description: Method names, or objects with a method's own options.
                  items:
                    anyOf:
                    - const: permutation
                      type: string
                    - discriminator:
                        mapping:
                          permutation: '#/components/schemas/Permutation'
                        propertyName: method
                      oneOf:
                      - $ref: '#/components/schemas/Permutation'
                  maxItems: 32
                  minItems: 1
                  title: Methods
                  type: array
                model_id:
                  anyOf:
                  - pattern: ^model_[0-9a-f]{32}$
                    type: string
                  - type: 'null'
                  default: null
                  description: An earlier upload, in place of a model file.
                  title: Model Id
                dataset_id:
                  anyOf:
                  - pattern: ^dataset_[0-9a-f]{32}$
                    type: string
                  - type: 'null'
                  default: null
                  description: An earlier upload, in place of a data file.
                  title: Dataset Id
                timeout:
                  anyOf:
                  - exclusiveMinimum: 0
                    type: number
                  - type: 'null'
                  default: null
                  description: 'Seconds of run time before the job fails. Time in the queue does not count.
                    Default: the

                    server''s limit.'
                  title: Timeout
              additionalProperties: false
            encoding:
              spec:
                contentType: application/json
            examples:
              fields:
                summary: Files and form fields. Repeat a list's field; write objects as JSON
                value:
                  model: '@model.onnx'
                  data: '@test.csv'
                  target: price
                  scoring:
                  - r2
                  - neg_mean_absolute_error
                  n_repeats: 30
              spec:
                summary: Files and a JSON part
                value:
                  model: '@model.onnx'
                  data: '@test.csv'
                  spec:
                    target: price
                    scoring:
                    - r2
                    - neg_mean_absolute_error
                    n_repeats: 30
          application/json:
            schema:
              $ref: '#/components/schemas/JobRequest'
            examples:
              ids:
                summary: Earlier uploads
                value:
                  model_id: model_3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a
                  dataset_id: dataset_b71cb71cb71cb71cb71cb71cb71cb71c
                  target: price
                  scoring:
                  - r2
                  - neg_mean_absolute_error
                  n_repeats: 30
    get:
      tags:
      - jobs
      summary: List Jobs
      description: List the caller's jobs, newest first.
      operationId: list_jobs
      parameters:
      - name: status
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - queued
            - running
            type: string
          - enum:
            - succeeded
            - failed
            - canceled
            type: string
          - type: 'null'
          title: Status
      - name: model_id
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^model_[0-9a-f]{32}$
          - type: 'null'
          title: Model Id
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[a-z0-9_]{1,64}$
          - type: 'null'
          description: The previous page's `next`.
          title: Cursor
        description: The previous page's `next`.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items to return.
          default: 50
          title: Limit
        description: The most items to return.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_JobBrief_'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{job_id}:
    get:
      tags:
      - jobs
      summary: Get Job
      description: Read a job. Retry-After is set until it is final.
      operationId: get_job
      parameters:
      - name: job_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^job_[0-9a-f]{32}$
          title: Job Id
      - name: prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait` or `wait=SECONDS` (at most 60) answers once the job is final.'
          examples:
          - wait
          title: Prefer
        description: '`wait` or `wait=SECONDS` (at most 60) answers once the job is final.'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - jobs
      summary: Delete Job
      description: Delete a job, canceling it if it runs, with its results and the files that only it
        holds.
      operationId: delete_job
      parameters:
      - name: job_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^job_[0-9a-f]{32}$
          title: Job Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{job_id}/results/{n}:
    get:
      tags:
      - jobs
      summary: Get Result
      description: Read one result in full, with each repeat's value.
      operationId: get_result
      parameters:
      - name: job_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^job_[0-9a-f]{32}$
          title: Job Id
      - name: n
        in: path
        required: true
        schema:
          type: integer
          minimum: 0
          exclusiveMaximum: 2147483648
          description: The position in `results`, from 0.
          title: N
        description: The position in `results`, from 0.
      - name: format
        in: query
        required: false
        schema:
          enum:
          - json
          - csv
          - parquet
          type: string
          default: json
          title: Format
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          description: How many rows to skip.
          default: 0
          title: Offset
        description: How many rows to skip.
      - name: limit
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            minimum: 1
          - type: 'null'
          description: 'The most rows. Default: all.'
          title: Limit
        description: 'The most rows. Default: all.'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobResult'
            text/csv: {}
            application/vnd.apache.parquet: {}
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: The job's status does not allow this.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{job_id}/cancel:
    post:
      tags:
      - jobs
      summary: Cancel Job
      description: Stop a job and kill its runners. Canceling twice is no error.
      operationId: cancel_job
      parameters:
      - name: job_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^job_[0-9a-f]{32}$
          title: Job Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: The job's status does not allow this.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/models:
    post:
      tags:
      - models
      summary: Upload Model
      description: Store a model. A worker opens it first, so a broken file is refused and not kept.
      operationId: upload_model
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Model'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          description: Stored, but no worker was free.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PendingModel'
        '400':
          description: The body cannot be parsed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: The body is past a size limit.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '415':
          description: The body's type is not one that this route takes.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: The caller's queue is full. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                model:
                  type: string
                  format: binary
                  description: An ONNX file.
                model_data:
                  type: array
                  items:
                    type: string
                    format: binary
                    description: An external weights file, under the name that the model gives it.
              additionalProperties: false
              required:
              - model
    get:
      tags:
      - models
      summary: List Models
      description: List the caller's models, with those that came with a job.
      operationId: list_models
      parameters:
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[a-z0-9_]{1,64}$
          - type: 'null'
          description: The previous page's `next`.
          title: Cursor
        description: The previous page's `next`.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items to return.
          default: 50
          title: Limit
        description: The most items to return.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Union_Model__PendingModel__'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/models/{model_id}:
    get:
      tags:
      - models
      summary: Get Model
      description: 'Describe a model: its inputs, outputs, classes and operators.'
      operationId: get_model
      parameters:
      - name: model_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^model_[0-9a-f]{32}$
          title: Model Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Model'
                - $ref: '#/components/schemas/PendingModel'
                title: Response Get Model
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - models
      summary: Delete Model
      description: Delete a model. Its unfinished jobs run to their end, and all results stay.
      operationId: delete_model
      parameters:
      - name: model_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^model_[0-9a-f]{32}$
          title: Model Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/datasets:
    post:
      tags:
      - datasets
      summary: Upload Dataset
      description: Store a table as it is. Each job reads it by its own model's input types.
      operationId: upload_dataset
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Dataset'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '400':
          description: The body cannot be parsed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: The body is past a size limit.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '415':
          description: The body's type is not one that this route takes.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                data:
                  type: string
                  format: binary
                  description: CSV, TSV, Parquet, xlsx, JSON, JSON Lines, .npy or .npz.
              additionalProperties: false
              required:
              - data
    get:
      tags:
      - datasets
      summary: List Datasets
      description: List the caller's datasets, with those that came with a job.
      operationId: list_datasets
      parameters:
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[a-z0-9_]{1,64}$
          - type: 'null'
          description: The previous page's `next`.
          title: Cursor
        description: The previous page's `next`.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most items to return.
          default: 50
          title: Limit
        description: The most items to return.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Dataset_'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/datasets/{dataset_id}:
    get:
      tags:
      - datasets
      summary: Get Dataset
      description: Read a dataset's name, size and hash.
      operationId: get_dataset
      parameters:
      - name: dataset_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^dataset_[0-9a-f]{32}$
          title: Dataset Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Dataset'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - datasets
      summary: Delete Dataset
      description: Delete a dataset. Its unfinished jobs run to their end, and all results stay.
      operationId: delete_dataset
      parameters:
      - name: dataset_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^dataset_[0-9a-f]{32}$
          title: Dataset Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: The caller has nothing of this id.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/methods:
    get:
      tags:
      - methods
      summary: List Methods
      description: List the methods, with each one's options, needs and defaults.
      operationId: list_methods
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_MethodDescription_'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request, the model or the data was refused.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          description: The service is at fault.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /livez:
    get:
      tags:
      - operations
      summary: Live
      description: Whether this process answers at all.
      operationId: live
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security: []
  /readyz:
    get:
      tags:
      - operations
      summary: Ready
      description: 'Whether a job posted now would run: the database, storage, broker and a worker all
        answer.'
      operationId: ready
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security: []
  /metrics:
    get:
      tags:
      - operations
      summary: Metrics
      description: Prometheus metrics.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
        '403':
          description: A service without keys was called by a foreign name, or from another site.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: The API key is missing or wrong.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database or the storage is unavailable. See Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
components:
  schemas:
    Dataset:
      properties:
        id:
          type: string
          title: Id
          description: Follows the content.
        name:
          type: string
          title: Name
          description: The file's name when it was first uploaded.
        sha256:
          type: string
          title: Sha256
        size:
          type: integer
          title: Size
          description: In bytes.
        created_at:
          type: string
          format: date-time
          title: Created At
      type: object
      required:
      - id
      - name
      - sha256
      - size
      - created_at
      title: Dataset
      description: A stored table, exactly as it was sent.
    Estimate:
      properties:
        cpu_seconds:
          type: number
          title: Cpu Seconds
        shards:
          type: integer
          title: Shards
        engine:
          type: string
          title: Engine
      type: object
      required:
      - cpu_seconds
      - shards
      - engine
      title: Estimate
      description: What the methods are expected to cost.
    FilledRequest:
      properties:
        target:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Target
          description: The label column, or a list for a model with several outputs.
        scoring:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Scoring
          description: 'scikit-learn scorer names. Default: neg_mean_squared_error; neg_brier_score for

            classifiers; accuracy for classifiers without probabilities.'
        n_repeats:
          type: integer
          minimum: 1.0
          title: N Repeats
          description: How many times each feature is shuffled.
          default: 10
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          description: 'scikit-learn''s random_state: the same seed gives the same shuffles.'
          default: 0
        positive_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Positive Class
          description: 'The class that binary F1, precision, recall, Jaccard and average precision are
            about.

            Needed unless the labels are 0/1 or false/true.'
        sample_weight:
          anyOf:
          - type: string
          - type: 'null'
          title: Sample Weight
          description: A column of row weights.
        groups:
          anyOf:
          - additionalProperties:
              items:
                type: string
              type: array
              minItems: 1
              uniqueItems: true
            type: object
          - type: 'null'
          title: Groups
          description: 'Columns to score as one, as {"name": [columns]}. Other columns stay single.'
        only:
          anyOf:
          - items:
              type: string
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Only
          description: Score just these features or groups.
        max_rows:
          anyOf:
          - type: integer
            minimum: 2.0
          - type: 'null'
          title: Max Rows
          description: Use a seeded sample of this many rows, for the baseline too.
        features:
          anyOf:
          - items:
              type: string
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Features
          description: 'The columns in the model''s order. Default: by input name, else the table''s order
            without

            the columns that other fields name.'
        inputs:
          anyOf:
          - additionalProperties:
              items:
                type: string
              type: array
              minItems: 1
              uniqueItems: true
            type: object
          - type: 'null'
          title: Inputs
          description: 'The columns of each model input, as {"input name": [columns]}.'
        categories:
          anyOf:
          - additionalProperties:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
              type: array
              minItems: 1
              uniqueItems: true
            type: object
          - type: 'null'
          title: Categories
          description: 'For models that want category codes, {"column": [levels]}: a level''s code is
            its position.'
        task:
          anyOf:
          - type: string
            enum:
            - regression
            - classification
          - type: 'null'
          title: Task
          description: What the model does. Inferred unless ambiguous.
        output:
          anyOf:
          - type: string
          - type: 'null'
          title: Output
          description: The model output to score. Inferred unless ambiguous.
        output_kind:
          anyOf:
          - type: string
            enum:
            - value
            - probability
            - logit
            - margin
          - type: 'null'
          title: Output Kind
          description: What that output holds. Inferred unless ambiguous.
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Classes
          description: The labels in the order of the output's columns. Inferred unless ambiguous.
        reference_prediction:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Reference Prediction
          description: Column(s) of the original model's predictions, to check the export against.
        encoding:
          anyOf:
          - type: string
          - type: 'null'
          title: Encoding
          description: 'A text table''s encoding. Default: UTF-8, UTF-16 or cp1252, whichever fits.'
        engine:
          type: string
          enum:
          - auto
          - onnxruntime
          title: Engine
          description: onnxruntime runs every prediction through the runtime; auto uses the model's structure.
          default: auto
        dry_run:
          type: boolean
          title: Dry Run
          description: Give only the wiring, the baseline, the findings and a cost estimate.
          default: false
        methods:
          items:
            oneOf:
            - $ref: '#/components/schemas/Permutation'
            discriminator:
              propertyName: method
              mapping:
                permutation: '#/components/schemas/Permutation'
          type: array
          maxItems: 32
          minItems: 1
          title: Methods
          description: Method names, or objects with a method's own options.
          default:
          - permutation
        model_id:
          anyOf:
          - type: string
            pattern: ^model_[0-9a-f]{32}$
          - type: 'null'
          title: Model Id
          description: An earlier upload, in place of a model file.
        dataset_id:
          anyOf:
          - type: string
            pattern: ^dataset_[0-9a-f]{32}$
          - type: 'null'
          title: Dataset Id
          description: An earlier upload, in place of a data file.
        timeout:
          anyOf:
          - type: number
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Timeout
          description: 'Seconds of run time before the job fails. Time in the queue does not count. Default:
            the

            server''s limit.'
      additionalProperties: false
      type: object
      title: FilledRequest
      description: The request with every default filled in. Posting it repeats the job.
    Finding:
      properties:
        code:
          type: string
          title: Code
        severity:
          type: string
          enum:
          - warning
          - note
          title: Severity
          description: A warning means that the numbers may mislead.
        message:
          type: string
          title: Message
        features:
          items:
            type: string
          type: array
          title: Features
          default: []
      type: object
      required:
      - code
      - severity
      - message
      title: Finding
      description: Something to know before signing off on the numbers.
    Health:
      properties:
        status:
          type: string
          const: ok
          title: Status
          default: ok
      type: object
      title: Health
    Importance:
      properties:
        feature:
          type: string
          title: Feature
        mean:
          type: number
          title: Mean
        std:
          anyOf:
          - type: number
          - type: 'null'
          title: Std
          description: Over repeats, with ddof 0.
        ci_low:
          anyOf:
          - type: number
          - type: 'null'
          title: Ci Low
        ci_high:
          anyOf:
          - type: number
          - type: 'null'
          title: Ci High
        p_value:
          anyOf:
          - type: number
          - type: 'null'
          title: P Value
        q_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Q Value
        repeats:
          anyOf:
          - items:
              type: number
            type: array
          - type: 'null'
          title: Repeats
          description: Each repeat's value. Only in the full result.
      type: object
      required:
      - feature
      - mean
      title: Importance
      description: How much the model relies on one feature or group. Higher means more.
    Job:
      properties:
        wiring:
          anyOf:
          - $ref: '#/components/schemas/Wiring'
          - type: 'null'
        estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
        baseline:
          additionalProperties:
            type: number
          type: object
          title: Baseline
          description: Each scorer's value before anything is shuffled.
          default: {}
        findings:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Findings
          default: []
        results:
          items:
            $ref: '#/components/schemas/JobResult'
          type: array
          title: Results
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
        id:
          type: string
          title: Id
        status:
          anyOf:
          - type: string
            enum:
            - queued
            - running
          - type: string
            enum:
            - succeeded
            - failed
            - canceled
          title: Status
          description: '`succeeded`, `failed` and `canceled` are final, and never change.'
        progress:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Progress
        created_at:
          type: string
          format: date-time
          title: Created At
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Started At
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Finished At
        request:
          $ref: '#/components/schemas/FilledRequest'
        provenance:
          $ref: '#/components/schemas/Provenance'
      type: object
      required:
      - wiring
      - estimate
      - results
      - error
      - id
      - status
      - progress
      - created_at
      - started_at
      - finished_at
      - request
      - provenance
      title: Job
      description: A job. Its wiring is known once it is planned, and the rest once it is final.
    JobBrief:
      properties:
        id:
          type: string
          title: Id
        status:
          anyOf:
          - type: string
            enum:
            - queued
            - running
          - type: string
            enum:
            - succeeded
            - failed
            - canceled
          title: Status
          description: '`succeeded`, `failed` and `canceled` are final, and never change.'
        progress:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Progress
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
        created_at:
          type: string
          format: date-time
          title: Created At
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Started At
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Finished At
        request:
          $ref: '#/components/schemas/FilledRequest'
      type: object
      required:
      - id
      - status
      - progress
      - error
      - created_at
      - started_at
      - finished_at
      - request
      title: JobBrief
      description: A job without its results.
    JobRequest:
      additionalProperties: false
      description: What to audit, and how.
      properties:
        target:
          anyOf:
          - type: string
          - items:
              type: string
            minItems: 1
            type: array
            uniqueItems: true
          - type: 'null'
          default: null
          description: The label column, or a list for a model with several outputs.
          title: Target
        scoring:
          anyOf:
          - type: string
          - items:
              type: string
            minItems: 1
            type: array
            uniqueItems: true
          - type: 'null'
          default: null
          description: 'scikit-learn scorer names. Default: neg_mean_squared_error; neg_brier_score for

            classifiers; accuracy for classifiers without probabilities.'
          title: Scoring
        n_repeats:
          default: 10
          description: How many times each feature is shuffled.
          minimum: 1
          title: N Repeats
          type: integer
        seed:
          default: 0
          description: 'scikit-learn''s random_state: the same seed gives the same shuffles.'
          exclusiveMaximum: 4294967296
          minimum: 0
          title: Seed
          type: integer
        positive_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          default: null
          description: 'The class that binary F1, precision, recall, Jaccard and average precision are
            about.

            Needed unless the labels are 0/1 or false/true.'
          title: Positive Class
        sample_weight:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: A column of row weights.
          title: Sample Weight
        groups:
          anyOf:
          - additionalProperties:
              items:
                type: string
              minItems: 1
              type: array
              uniqueItems: true
            type: object
          - type: 'null'
          default: null
          description: 'Columns to score as one, as {"name": [columns]}. Other columns stay single.'
          title: Groups
        only:
          anyOf:
          - items:
              type: string
            minItems: 1
            type: array
            uniqueItems: true
          - type: 'null'
          default: null
          description: Score just these features or groups.
          title: Only
        max_rows:
          anyOf:
          - minimum: 2
            type: integer
          - type: 'null'
          default: null
          description: Use a seeded sample of this many rows, for the baseline too.
          title: Max Rows
        features:
          anyOf:
          - items:
              type: string
            minItems: 1
            type: array
            uniqueItems: true
          - type: 'null'
          default: null
          description: 'The columns in the model''s order. Default: by input name, else the table''s order
            without

            the columns that other fields name.'
          title: Features
        inputs:
          anyOf:
          - additionalProperties:
              items:
                type: string
              minItems: 1
              type: array
              uniqueItems: true
            type: object
          - type: 'null'
          default: null
          description: 'The columns of each model input, as {"input name": [columns]}.'
          title: Inputs
        categories:
          anyOf:
          - additionalProperties:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
              minItems: 1
              type: array
              uniqueItems: true
            type: object
          - type: 'null'
          default: null
          description: 'For models that want category codes, {"column": [levels]}: a level''s code is
            its position.'
          title: Categories
        task:
          anyOf:
          - enum:
            - regression
            - classification
            type: string
          - type: 'null'
          default: null
          description: What the model does. Inferred unless ambiguous.
          title: Task
        output:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The model output to score. Inferred unless ambiguous.
          title: Output
        output_kind:
          anyOf:
          - enum:
            - value
            - probability
            - logit
            - margin
            type: string
          - type: 'null'
          default: null
          description: What that output holds. Inferred unless ambiguous.
          title: Output Kind
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            minItems: 1
            type: array
            uniqueItems: true
          - type: 'null'
          default: null
          description: The labels in the order of the output's columns. Inferred unless ambiguous.
          title: Classes
        reference_prediction:
          anyOf:
          - type: string
          - items:
              type: string
            minItems: 1
            type: array
            uniqueItems: true
          - type: 'null'
          default: null
          description: Column(s) of the original model's predictions, to check the export against.
          title: Reference Prediction
        encoding:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: 'A text table''s encoding. Default: UTF-8, UTF-16 or cp1252, whichever fits.'
          title: Encoding
        engine:
          default: auto
          description: onnxruntime runs every prediction through the runtime; auto uses the model's structure.
          enum:
          - auto
          - onnxruntime
          title: Engine
          type: string
        dry_run:
          default: false
          description: Give only the wiring, the baseline, the findings and a cost estimate.
          title: Dry Run
          type: boolean
        methods:
          default:
          - permutation
          description: Method names, or objects with a method's own options.
          items:
            anyOf:
            - const: permutation
              type: string
            - discriminator:
                mapping:
                  permutation: '#/components/schemas/Permutation'
                propertyName: method
              oneOf:
              - $ref: '#/components/schemas/Permutation'
          maxItems: 32
          minItems: 1
          title: Methods
          type: array
        model_id:
          anyOf:
          - pattern: ^model_[0-9a-f]{32}$
            type: string
          - type: 'null'
          default: null
          description: An earlier upload, in place of a model file.
          title: Model Id
        dataset_id:
          anyOf:
          - pattern: ^dataset_[0-9a-f]{32}$
            type: string
          - type: 'null'
          default: null
          description: An earlier upload, in place of a data file.
          title: Dataset Id
        timeout:
          anyOf:
          - exclusiveMinimum: 0
            type: number
          - type: 'null'
          default: null
          description: 'Seconds of run time before the job fails. Time in the queue does not count. Default:
            the

            server''s limit.'
          title: Timeout
      title: JobRequest
      type: object
    JobResult:
      properties:
        method:
          type: string
          title: Method
        kind:
          type: string
          enum:
          - global
          - local
          - curve
          title: Kind
          default: global
        scoring:
          anyOf:
          - type: string
          - type: 'null'
          title: Scoring
        engine:
          anyOf:
          - type: string
          - type: 'null'
          title: Engine
        engine_note:
          anyOf:
          - type: string
          - type: 'null'
          title: Engine Note
          description: Why a faster engine gave way, if one did.
        measured:
          anyOf:
          - type: string
          - type: 'null'
          title: Measured
          description: What the numbers are, in a sentence.
        importances:
          items:
            $ref: '#/components/schemas/Importance'
          type: array
          title: Importances
          description: Sorted by mean, largest first. For a local method, mean absolute values.
          default: []
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: Whether the values are in units of the model's output, or of the margin before
            its link.
        algorithm:
          anyOf:
          - type: string
          - type: 'null'
          title: Algorithm
          description: The algorithm that ran, for a method that has several.
        row_count:
          anyOf:
          - type: integer
          - type: 'null'
          title: Row Count
          description: How many rows were explained.
        background_size:
          anyOf:
          - type: integer
          - type: 'null'
          title: Background Size
          description: How many rows stood in for absent features.
        additivity_error:
          anyOf:
          - type: number
          - type: 'null'
          title: Additivity Error
          description: The largest gap between a row's base value plus its values, and its prediction.
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
      type: object
      required:
      - method
      title: JobResult
      description: One method's answer under one scorer.
    MethodDescription:
      properties:
        name:
          type: string
          title: Name
        kind:
          type: string
          enum:
          - global
          - local
          - curve
          title: Kind
        description:
          type: string
          title: Description
        needs:
          items:
            type: string
          type: array
          title: Needs
          description: The request fields that must be given.
        scored:
          type: boolean
          title: Scored
          description: Whether there is one result per scorer.
        defaults:
          additionalProperties: true
          type: object
          title: Defaults
        options:
          additionalProperties: true
          type: object
          title: Options
          description: The JSON Schema of its object in `methods`.
      type: object
      required:
      - name
      - kind
      - description
      - needs
      - scored
      - defaults
      - options
      title: MethodDescription
      description: A method that jobs may ask for.
    Model:
      properties:
        id:
          type: string
          title: Id
          description: Follows the content.
        name:
          type: string
          title: Name
          description: The file's name when it was first uploaded.
        sha256:
          type: string
          title: Sha256
        size:
          type: integer
          title: Size
          description: In bytes.
        created_at:
          type: string
          format: date-time
          title: Created At
        model_data:
          items:
            type: string
          type: array
          title: Model Data
          description: The names of its external weights files.
        inputs:
          items:
            $ref: '#/components/schemas/TensorDescription'
          type: array
          title: Inputs
        outputs:
          items:
            $ref: '#/components/schemas/TensorDescription'
          type: array
          title: Outputs
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - type: 'null'
          title: Classes
        producer:
          type: string
          title: Producer
        opsets:
          additionalProperties:
            type: integer
          type: object
          title: Opsets
        operators:
          additionalProperties:
            type: integer
          type: object
          title: Operators
          description: How often each operator occurs.
      type: object
      required:
      - id
      - name
      - sha256
      - size
      - created_at
      - model_data
      - inputs
      - outputs
      - classes
      - producer
      - opsets
      - operators
      title: Model
      description: A stored model, and what it says of itself.
    Page_Dataset_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/Dataset'
          type: array
          title: Items
        next:
          anyOf:
          - type: string
          - type: 'null'
          title: Next
          description: The `cursor` that gives the next page, if there is one.
      type: object
      required:
      - items
      - next
      title: Page[Dataset]
    Page_JobBrief_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/JobBrief'
          type: array
          title: Items
        next:
          anyOf:
          - type: string
          - type: 'null'
          title: Next
          description: The `cursor` that gives the next page, if there is one.
      type: object
      required:
      - items
      - next
      title: Page[JobBrief]
    Page_MethodDescription_:
      properties:
        items:
          items:
            $ref: '#/components/schemas/MethodDescription'
          type: array
          title: Items
        next:
          anyOf:
          - type: string
          - type: 'null'
          title: Next
          description: The `cursor` that gives the next page, if there is one.
      type: object
      required:
      - items
      - next
      title: Page[MethodDescription]
    Page_Union_Model__PendingModel__:
      properties:
        items:
          items:
            anyOf:
            - $ref: '#/components/schemas/Model'
            - $ref: '#/components/schemas/PendingModel'
          type: array
          title: Items
        next:
          anyOf:
          - type: string
          - type: 'null'
          title: Next
          description: The `cursor` that gives the next page, if there is one.
      type: object
      required:
      - items
      - next
      title: Page[Union[Model, PendingModel]]
    PendingModel:
      properties:
        id:
          type: string
          title: Id
          description: Follows the content.
        name:
          type: string
          title: Name
          description: The file's name when it was first uploaded.
        sha256:
          type: string
          title: Sha256
        size:
          type: integer
          title: Size
          description: In bytes.
        created_at:
          type: string
          format: date-time
          title: Created At
        model_data:
          items:
            type: string
          type: array
          title: Model Data
          description: The names of its external weights files.
      type: object
      required:
      - id
      - name
      - sha256
      - size
      - created_at
      - model_data
      title: PendingModel
      description: A stored model that no worker has opened yet.
    Permutation:
      properties:
        method:
          type: string
          const: permutation
          title: Method
          default: permutation
        compare:
          type: string
          enum:
          - difference
          - ratio
          title: Compare
          description: 'ratio divides the shuffled loss by the baseline loss, so 1 means no reliance.
            It needs

            scorers that are losses (neg_...).'
          default: difference
      additionalProperties: false
      type: object
      title: Permutation
      description: How much the score drops when a feature's values are shuffled among the rows.
    Problem:
      properties:
        type:
          type: string
          title: Type
          default: about:blank
        title:
          type: string
          title: Title
        status:
          type: integer
          title: Status
        code:
          type: string
          title: Code
          description: Stable, for programs.
        detail:
          type: string
          title: Detail
          description: The cause and the fix, for people.
        job_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Job Id
          description: The job that failed, if one did.
      type: object
      required:
      - title
      - status
      - code
      - detail
      title: Problem
      description: What went wrong (RFC 9457).
      examples:
      - type: about:blank
        title: Conflict
        status: 409
        code: job_not_finished
        detail: The job is still running.
    Provenance:
      properties:
        model_sha256:
          type: string
          title: Model Sha256
          description: Covers the model's external weights too.
        data_sha256:
          type: string
          title: Data Sha256
        versions:
          additionalProperties:
            type: string
          type: object
          title: Versions
      type: object
      required:
      - model_sha256
      - data_sha256
      - versions
      title: Provenance
      description: What gave the numbers.
    TensorDescription:
      properties:
        name:
          type: string
          title: Name
        type:
          type: string
          title: Type
        shape:
          anyOf:
          - items:
              anyOf:
              - type: integer
              - type: string
              - type: 'null'
            type: array
          - type: 'null'
          title: Shape
      type: object
      required:
      - name
      - type
      - shape
      title: TensorDescription
      description: A model input or output, as the file declares it.
    Wiring:
      properties:
        task:
          type: string
          enum:
          - regression
          - classification
          title: Task
        rows:
          type: integer
          title: Rows
        features:
          items:
            type: string
          type: array
          title: Features
          description: The table's columns, in the model's order.
        inputs:
          additionalProperties:
            items:
              type: string
            type: array
          type: object
          title: Inputs
          description: The columns that fill each model input.
        ignored_columns:
          items:
            type: string
          type: array
          title: Ignored Columns
        output:
          type: string
          title: Output
        output_kind:
          anyOf:
          - type: string
            enum:
            - value
            - probability
            - logit
            - margin
          - type: string
            const: label
          title: Output Kind
        link:
          type: string
          enum:
          - identity
          - sigmoid
          - softmax
          title: Link
          description: What is applied to the output before scoring.
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - type: 'null'
          title: Classes
          description: The labels in the order of the output's columns.
        label_output:
          anyOf:
          - type: string
          - type: 'null'
          title: Label Output
          description: The output that names the predicted class. Without one, the top score does.
        batch_size:
          anyOf:
          - type: integer
          - type: 'null'
          title: Batch Size
          description: How many rows each run of the model gets, where that is fixed.
        sources:
          additionalProperties:
            type: string
            enum:
            - read
            - inferred
            - supplied
          type: object
          title: Sources
          description: 'For each choice above: read from the file, inferred, or supplied in the request.'
      type: object
      required:
      - task
      - rows
      - features
      - inputs
      - ignored_columns
      - output
      - output_kind
      - link
      - classes
      - label_output
      - batch_size
      - sources
      title: Wiring
      description: How the model was fed and read.
  securitySchemes:
    key:
      type: http
      scheme: bearer
security:
- key: []
- {}
