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

                    They need it unless the labels are 0/1 or false/true. A binary classifier''s SHAP
                    values and

                    curves are about it too, and by default about the second class.'
                  title: Positive Class
                sample_weight:
                  anyOf:
                  - type: string
                  - type: 'null'
                  default: null
                  description: A column of row weights.
                  title: Sample Weight
                cluster:
                  anyOf:
                  - type: string
                  - type: 'null'
                  default: null
                  description: 'A column that marks rows which are not independent, such as one customer''s.
                    It changes

                    intervals and p-values, not importances.'
                  title: Cluster
                groups:
                  anyOf:
                  - additionalProperties:
                      items:
                        type: string
                      minItems: 1
                      type: array
                      uniqueItems: true
                    type: object
                  - const: auto
                    type: string
                  - type: 'null'
                  default: null
                  description: 'Columns to score as one, as {"name": [columns]}. Other columns stay single.
                    "auto" groups

                    those that are correlated.'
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
                    - enum:
                      - permutation
                      - model_reliance
                      - conditional_permutation
                      - sage
                      - shap
                      - shap_interactions
                      - partial_dependence
                      - ale
                      - coefficients
                      - impurity
                      - drop_column
                      - null_importance
                      - lime
                      - occlusion
                      - saliency
                      - smoothgrad
                      - integrated_gradients
                      - gradient_shap
                      - deeplift
                      - deep_shap
                      - lrp
                      - grad_cam
                      - attention_rollout
                      type: string
                    - discriminator:
                        mapping:
                          ale: '#/components/schemas/Ale'
                          attention_rollout: '#/components/schemas/AttentionRollout'
                          coefficients: '#/components/schemas/Coefficients'
                          conditional_permutation: '#/components/schemas/ConditionalPermutation'
                          deep_shap: '#/components/schemas/DeepShap'
                          deeplift: '#/components/schemas/DeepLift'
                          drop_column: '#/components/schemas/DropColumn'
                          grad_cam: '#/components/schemas/GradCam'
                          gradient_shap: '#/components/schemas/GradientShap'
                          impurity: '#/components/schemas/Impurity'
                          integrated_gradients: '#/components/schemas/IntegratedGradients'
                          lime: '#/components/schemas/Lime'
                          lrp: '#/components/schemas/Lrp'
                          model_reliance: '#/components/schemas/ModelReliance'
                          null_importance: '#/components/schemas/NullImportance'
                          occlusion: '#/components/schemas/Occlusion'
                          partial_dependence: '#/components/schemas/PartialDependence'
                          permutation: '#/components/schemas/Permutation'
                          sage: '#/components/schemas/Sage'
                          saliency: '#/components/schemas/Saliency'
                          shap: '#/components/schemas/Shap'
                          shap_interactions: '#/components/schemas/ShapInteractions'
                          smoothgrad: '#/components/schemas/SmoothGrad'
                        propertyName: method
                      oneOf:
                      - $ref: '#/components/schemas/Permutation'
                      - $ref: '#/components/schemas/ModelReliance'
                      - $ref: '#/components/schemas/ConditionalPermutation'
                      - $ref: '#/components/schemas/Sage'
                      - $ref: '#/components/schemas/Shap'
                      - $ref: '#/components/schemas/ShapInteractions'
                      - $ref: '#/components/schemas/PartialDependence'
                      - $ref: '#/components/schemas/Ale'
                      - $ref: '#/components/schemas/Coefficients'
                      - $ref: '#/components/schemas/Impurity'
                      - $ref: '#/components/schemas/DropColumn'
                      - $ref: '#/components/schemas/NullImportance'
                      - $ref: '#/components/schemas/Lime'
                      - $ref: '#/components/schemas/Occlusion'
                      - $ref: '#/components/schemas/Saliency'
                      - $ref: '#/components/schemas/SmoothGrad'
                      - $ref: '#/components/schemas/IntegratedGradients'
                      - $ref: '#/components/schemas/GradientShap'
                      - $ref: '#/components/schemas/DeepLift'
                      - $ref: '#/components/schemas/DeepShap'
                      - $ref: '#/components/schemas/Lrp'
                      - $ref: '#/components/schemas/GradCam'
                      - $ref: '#/components/schemas/AttentionRollout'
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
      description: 'Read one result in full: each repeat''s value, each row''s values, or the curves.


        `format=svg` draws its charts, as in the report.'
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
          - npz
          - svg
          type: string
          default: json
          title: Format
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          exclusiveMaximum: 2147483648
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
            exclusiveMaximum: 2147483648
          - type: 'null'
          description: 'Default: all rows.'
          title: Limit
        description: 'Default: all rows.'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FullResult'
            text/csv: {}
            application/vnd.apache.parquet: {}
            application/x-npz: {}
            image/svg+xml: {}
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
  /v1/jobs/{job_id}/report:
    get:
      tags:
      - jobs
      summary: Get Report
      description: Read a final job as one HTML file, which needs nothing else to be shown or printed.
      operationId: get_report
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
            text/html:
              schema:
                type: string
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
  /v1/datasets/{dataset_id}/columns:
    get:
      tags:
      - datasets
      summary: Get Columns
      description: List a dataset's columns. The first time, a worker opens it, and may refuse it.
      operationId: get_columns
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
                $ref: '#/components/schemas/TableDescription'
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
        '429':
          description: The caller's queue is full. See Retry-After.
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
      description: Whether the database, storage and broker answer, and a worker has its kernels compiled.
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
    Ale:
      properties:
        method:
          type: string
          const: ale
          title: Method
          default: ale
        scale:
          type: string
          enum:
          - margin
          - output
          title: Scale
          description: output draws values and probabilities; margin, what goes into the link, such as
            log-odds.
          default: output
        bins:
          type: integer
          maximum: 1000.0
          minimum: 1.0
          title: Bins
          description: How many quantile bins a numeric feature is cut into. Tied values leave fewer.
          default: 20
      additionalProperties: false
      type: object
      title: Ale
      description: 'A feature''s effect on the prediction, added up from small steps, so that it holds
        for

        correlated features too.'
    AttentionRollout:
      properties:
        method:
          type: string
          const: attention_rollout
          title: Method
          default: attention_rollout
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        position:
          anyOf:
          - type: integer
          - type: string
            const: mean
          title: Position
          description: 'The token whose attention is followed, from 0 or, if negative, from the end; or
            the mean

            over all. Classifiers usually read the first.'
          default: 0
      additionalProperties: false
      type: object
      title: AttentionRollout
      description: 'How much of a transformer''s attention reaches each token through all its layers.
        This is a

        diagnostic, and no attribution: it is the same for every class.'
    Coefficients:
      properties:
        method:
          type: string
          const: coefficients
          title: Method
          default: coefficients
        fit_to:
          type: string
          enum:
          - predictions
          - target
          title: Fit To
          description: 'predictions approximates the model, and `r2` says how well. target fits the label,
            and so

            describes the data and not the model.'
          default: predictions
      additionalProperties: false
      type: object
      title: Coefficients
      description: The slope of a linear fit along each feature, per standard deviation of that feature.
    ConditionalPermutation:
      properties:
        method:
          type: string
          const: conditional_permutation
          title: Method
          default: conditional_permutation
        compare:
          type: string
          enum:
          - difference
          - ratio
          title: Compare
          description: 'ratio divides the loss after by the baseline loss, so 1 means no reliance. It
            needs

            scorers that are losses (neg_...).'
          default: difference
        intervals:
          type: boolean
          title: Intervals
          description: Whether to give 95% confidence intervals, p-values and q-values.
          default: true
        within:
          anyOf:
          - type: string
          - type: 'null'
          title: Within
          description: 'A column whose equal values mark the strata. Default: for each feature, the leaves
            of a

            tree that predicts it from the others.'
        max_depth:
          type: integer
          maximum: 12.0
          minimum: 1.0
          title: Max Depth
          description: The depth of those trees. Deeper ones condition more closely, and move values less.
          default: 5
      additionalProperties: false
      type: object
      title: ConditionalPermutation
      description: 'How much the score drops when a feature is shuffled only among rows that are alike
        in the

        other features: what it adds beyond them.'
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
    DeepLift:
      properties:
        method:
          type: string
          const: deeplift
          title: Method
          default: deeplift
        baseline:
          anyOf:
          - type: string
            enum:
            - zeros
            - mean
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: 0.0
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Baseline
          description: 'The reference: zeros; mean (the mode for categories); a row''s number; or several
            rows, by

            their numbers or a dataset''s id, whose answers are averaged. Default: mean for tables, zeros

            for images and embeddings.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
      additionalProperties: false
      type: object
      title: DeepLift
      description: 'Each input''s share of the change in a network''s output from a baseline, by the Rescale
        rule

        in one backward pass.'
    DeepShap:
      properties:
        method:
          type: string
          const: deep_shap
          title: Method
          default: deep_shap
        background:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Background
          description: 'The rows that stand in for absent features: their numbers from 0, how many to
            sample, all,

            or the id of a dataset, which is used whole. Default: a seeded sample of 100.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
      additionalProperties: false
      type: object
      title: DeepShap
      description: DeepLIFT, averaged over the rows of a background.
    DropColumn:
      properties:
        method:
          type: string
          const: drop_column
          title: Method
          default: drop_column
        learner:
          anyOf:
          - type: string
            enum:
            - hist_gradient_boosting
            - random_forest
            - extra_trees
            - decision_tree
            - linear
          - type: 'null'
          title: Learner
          description: 'The scikit-learn estimator to cross-validate. Default: hist_gradient_boosting.'
        cv:
          anyOf:
          - type: integer
            maximum: 100.0
            minimum: 2.0
          - type: 'null'
          title: Cv
          description: 'The learner''s number of folds. Default: 5.'
        refits:
          anyOf:
          - additionalProperties:
              type: string
            type: object
            maxProperties: 1000
            minProperties: 1
          - type: 'null'
          title: Refits
          description: 'In place of a learner, your own models as {"feature or group": model_id}, each
            trained

            without those columns.'
      additionalProperties: false
      type: object
      title: DropColumn
      description: 'How much score is lost when a model is trained without a feature. A file cannot be

        retrained, so this cross-validates a stand-in learner, or scores your own refits.'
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

            They need it unless the labels are 0/1 or false/true. A binary classifier''s SHAP values and

            curves are about it too, and by default about the second class.'
        sample_weight:
          anyOf:
          - type: string
          - type: 'null'
          title: Sample Weight
          description: A column of row weights.
        cluster:
          anyOf:
          - type: string
          - type: 'null'
          title: Cluster
          description: 'A column that marks rows which are not independent, such as one customer''s. It
            changes

            intervals and p-values, not importances.'
        groups:
          anyOf:
          - additionalProperties:
              items:
                type: string
              type: array
              minItems: 1
              uniqueItems: true
            type: object
          - type: string
            const: auto
          - type: 'null'
          title: Groups
          description: 'Columns to score as one, as {"name": [columns]}. Other columns stay single. "auto"
            groups

            those that are correlated.'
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
            - $ref: '#/components/schemas/ModelReliance'
            - $ref: '#/components/schemas/ConditionalPermutation'
            - $ref: '#/components/schemas/Sage'
            - $ref: '#/components/schemas/Shap'
            - $ref: '#/components/schemas/ShapInteractions'
            - $ref: '#/components/schemas/PartialDependence'
            - $ref: '#/components/schemas/Ale'
            - $ref: '#/components/schemas/Coefficients'
            - $ref: '#/components/schemas/Impurity'
            - $ref: '#/components/schemas/DropColumn'
            - $ref: '#/components/schemas/NullImportance'
            - $ref: '#/components/schemas/Lime'
            - $ref: '#/components/schemas/Occlusion'
            - $ref: '#/components/schemas/Saliency'
            - $ref: '#/components/schemas/SmoothGrad'
            - $ref: '#/components/schemas/IntegratedGradients'
            - $ref: '#/components/schemas/GradientShap'
            - $ref: '#/components/schemas/DeepLift'
            - $ref: '#/components/schemas/DeepShap'
            - $ref: '#/components/schemas/Lrp'
            - $ref: '#/components/schemas/GradCam'
            - $ref: '#/components/schemas/AttentionRollout'
            discriminator:
              propertyName: method
              mapping:
                ale: '#/components/schemas/Ale'
                attention_rollout: '#/components/schemas/AttentionRollout'
                coefficients: '#/components/schemas/Coefficients'
                conditional_permutation: '#/components/schemas/ConditionalPermutation'
                deep_shap: '#/components/schemas/DeepShap'
                deeplift: '#/components/schemas/DeepLift'
                drop_column: '#/components/schemas/DropColumn'
                grad_cam: '#/components/schemas/GradCam'
                gradient_shap: '#/components/schemas/GradientShap'
                impurity: '#/components/schemas/Impurity'
                integrated_gradients: '#/components/schemas/IntegratedGradients'
                lime: '#/components/schemas/Lime'
                lrp: '#/components/schemas/Lrp'
                model_reliance: '#/components/schemas/ModelReliance'
                null_importance: '#/components/schemas/NullImportance'
                occlusion: '#/components/schemas/Occlusion'
                partial_dependence: '#/components/schemas/PartialDependence'
                permutation: '#/components/schemas/Permutation'
                sage: '#/components/schemas/Sage'
                saliency: '#/components/schemas/Saliency'
                shap: '#/components/schemas/Shap'
                shap_interactions: '#/components/schemas/ShapInteractions'
                smoothgrad: '#/components/schemas/SmoothGrad'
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
          enum:
          - all_zero
          - category_codes_suspect
          - clipped_probabilities
          - collinear_features
          - column_order_suspect
          - correlated_features
          - dominant_feature
          - few_reference_rows
          - identifier_like
          - incomplete_attributions
          - label_disagrees
          - missing_values_not_routed
          - not_converged
          - poor_linear_fit
          - ranking_uncertain
          - reference_mismatch
          - refit_suspect
          - unknown_category
          - unused_feature
          - worse_than_constant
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
    FullResult:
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
          description: 'Sorted by mean, largest first. For a local method, mean absolute values: of over
            10,000

            features, the first 100.'
          default: []
        neutral:
          type: number
          title: Neutral
          description: 'The importance of a feature that does not matter: 0, or 1 for a ratio.'
          default: 0.0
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
        r2:
          anyOf:
          - type: number
          - type: 'null'
          title: R2
          description: How well the fit behind `coefficients` does, on the rows that it was made from.
        additivity_error:
          anyOf:
          - type: number
          - type: 'null'
          title: Additivity Error
          description: The largest gap between a row's base value plus its values, and its prediction.
        strongest_pairs:
          anyOf:
          - items:
              $ref: '#/components/schemas/Interaction'
            type: array
          - type: 'null'
          title: Strongest Pairs
          description: 'For interactions: the largest, first to last.'
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
        rows:
          anyOf:
          - items:
              type: integer
            type: array
          - type: 'null'
          title: Rows
          description: The table's rows that were explained, counted from 0. `offset` and `limit` page
            them.
        features:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Features
        outputs:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Outputs
        values:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Values
          description: 'For a local method: row × feature × output.'
        base_values:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Base Values
          description: Row × output.
        mean_sizes:
          anyOf:
          - items:
              type: number
            type: array
          - type: 'null'
          title: Mean Sizes
          description: Each feature's mean absolute value, over all the rows.
        curves:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
          - type: 'null'
          title: Curves
          description: Each with its `feature`, `grid` and `mean` (grid × output).
      additionalProperties: true
      type: object
      required:
      - method
      title: FullResult
      description: A result with its bulk. A method may add arrays of its own; NaN is written as null.
    GradCam:
      properties:
        method:
          type: string
          const: grad_cam
          title: Method
          default: grad_cam
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        layer:
          anyOf:
          - type: string
          - type: 'null'
          title: Layer
          description: 'The name of a (rows, channels, ...) tensor in the graph. Default: the last convolution''s

            feature maps, after their normalization, residual sum and activation.'
        upsample:
          type: boolean
          title: Upsample
          description: Whether to stretch the map, linearly, to the input's height and width.
          default: true
      additionalProperties: false
      type: object
      title: GradCam
      description: Where in an image a convolutional layer found evidence for the class.
    GradientShap:
      properties:
        method:
          type: string
          const: gradient_shap
          title: Method
          default: gradient_shap
        background:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Background
          description: 'The rows that stand in for absent features: their numbers from 0, how many to
            sample, all,

            or the id of a dataset, which is used whole. Default: a seeded sample of 100.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
        n_samples:
          type: integer
          maximum: 1000000.0
          minimum: 1.0
          title: N Samples
          description: How many points to take for each row.
          default: 200
      additionalProperties: false
      type: object
      title: GradientShap
      description: 'Integrated Gradients against a whole background, estimated from random points between
        its

        rows and the row.'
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
        standard_error:
          anyOf:
          - type: number
          - type: 'null'
          title: Standard Error
          description: The error that a method's own sampling leaves in `mean`, for these rows.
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
        movable_share:
          anyOf:
          - type: number
          - type: 'null'
          title: Movable Share
          description: The share of rows that a shuffle within strata can give another value.
        coefficient:
          anyOf:
          - type: number
          - type: 'null'
          title: Coefficient
          description: With its sign, for a single number and a single output.
        coefficients:
          anyOf:
          - items:
              type: number
            type: array
          - type: 'null'
          title: Coefficients
          description: The same for each of several outputs or classes.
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
    Impurity:
      properties:
        method:
          type: string
          const: impurity
          title: Method
          default: impurity
        measure:
          type: string
          enum:
          - mdi
          - gain
          - total_gain
          - cover
          - total_cover
          - weight
          - prediction_change
          - loss_change
          title: Measure
          description: 'mdi is scikit-learn''s feature_importances_. gain, cover, their totals and weight
            (the count

            of splits) are XGBoost''s. prediction_change and loss_change are CatBoost''s.'
          default: mdi
        criterion:
          type: string
          enum:
          - gini
          - entropy
          title: Criterion
          description: The impurity of a classification tree or forest. All other trees use the variance.
          default: gini
        ensemble:
          type: string
          enum:
          - auto
          - forest
          - boosted
          title: Ensemble
          description: Whether the trees were fitted to the label, or each to its stage's gradients.
          default: auto
        reg_lambda:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Reg Lambda
          description: 'A booster''s L2 penalty, for gain. Default: 0 for LightGBM, otherwise XGBoost''s
            1.'
        reg_alpha:
          type: number
          minimum: 0.0
          title: Reg Alpha
          description: A booster's L1 penalty, for gain.
          default: 0
      additionalProperties: false
      type: object
      title: Impurity
      description: 'What the splits on a feature achieved, as tree libraries report it. Files do not keep

        that, so it is recomputed: post the training rows to get the library''s own numbers.'
    IntegratedGradients:
      properties:
        method:
          type: string
          const: integrated_gradients
          title: Method
          default: integrated_gradients
        baseline:
          anyOf:
          - type: string
            enum:
            - zeros
            - mean
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: 0.0
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Baseline
          description: 'The reference: zeros; mean (the mode for categories); a row''s number; or several
            rows, by

            their numbers or a dataset''s id, whose answers are averaged. Default: mean for tables, zeros

            for images and embeddings.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
        n_steps:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: N Steps
          description: How many Gauss–Legendre points to take on the way.
          default: 50
        noise_samples:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 1.0
          - type: 'null'
          title: Noise Samples
          description: Average over this many noisy copies of the row, as smoothgrad does.
        noise:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Noise
          description: The standard deviation of that noise, with smoothgrad's default.
      additionalProperties: false
      type: object
      title: IntegratedGradients
      description: 'Each input''s share of the change in a network''s output on the straight way from
        a baseline

        to the row.'
    Interaction:
      properties:
        features:
          prefixItems:
          - type: string
          - type: string
          type: array
          maxItems: 2
          minItems: 2
          title: Features
        mean:
          type: number
          title: Mean
          description: The mean absolute size of their joint term.
      type: object
      required:
      - features
      - mean
      title: Interaction
      description: How much two features do together that they do not do apart.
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
        constant_baseline:
          additionalProperties:
            type: number
          type: object
          title: Constant Baseline
          description: 'The same for one constant prediction: the target''s mean, or its classes'' shares.
            A scorer

            that is not defined for a constant is left out.'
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
        model_name:
          type: string
          title: Model Name
          description: The file's name when it was first uploaded.
        dataset_name:
          type: string
          title: Dataset Name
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
      - model_name
      - dataset_name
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
        model_name:
          type: string
          title: Model Name
          description: The file's name when it was first uploaded.
        dataset_name:
          type: string
          title: Dataset Name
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
      - model_name
      - dataset_name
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

            They need it unless the labels are 0/1 or false/true. A binary classifier''s SHAP values and

            curves are about it too, and by default about the second class.'
          title: Positive Class
        sample_weight:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: A column of row weights.
          title: Sample Weight
        cluster:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: 'A column that marks rows which are not independent, such as one customer''s. It
            changes

            intervals and p-values, not importances.'
          title: Cluster
        groups:
          anyOf:
          - additionalProperties:
              items:
                type: string
              minItems: 1
              type: array
              uniqueItems: true
            type: object
          - const: auto
            type: string
          - type: 'null'
          default: null
          description: 'Columns to score as one, as {"name": [columns]}. Other columns stay single. "auto"
            groups

            those that are correlated.'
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
            - enum:
              - permutation
              - model_reliance
              - conditional_permutation
              - sage
              - shap
              - shap_interactions
              - partial_dependence
              - ale
              - coefficients
              - impurity
              - drop_column
              - null_importance
              - lime
              - occlusion
              - saliency
              - smoothgrad
              - integrated_gradients
              - gradient_shap
              - deeplift
              - deep_shap
              - lrp
              - grad_cam
              - attention_rollout
              type: string
            - discriminator:
                mapping:
                  ale: '#/components/schemas/Ale'
                  attention_rollout: '#/components/schemas/AttentionRollout'
                  coefficients: '#/components/schemas/Coefficients'
                  conditional_permutation: '#/components/schemas/ConditionalPermutation'
                  deep_shap: '#/components/schemas/DeepShap'
                  deeplift: '#/components/schemas/DeepLift'
                  drop_column: '#/components/schemas/DropColumn'
                  grad_cam: '#/components/schemas/GradCam'
                  gradient_shap: '#/components/schemas/GradientShap'
                  impurity: '#/components/schemas/Impurity'
                  integrated_gradients: '#/components/schemas/IntegratedGradients'
                  lime: '#/components/schemas/Lime'
                  lrp: '#/components/schemas/Lrp'
                  model_reliance: '#/components/schemas/ModelReliance'
                  null_importance: '#/components/schemas/NullImportance'
                  occlusion: '#/components/schemas/Occlusion'
                  partial_dependence: '#/components/schemas/PartialDependence'
                  permutation: '#/components/schemas/Permutation'
                  sage: '#/components/schemas/Sage'
                  saliency: '#/components/schemas/Saliency'
                  shap: '#/components/schemas/Shap'
                  shap_interactions: '#/components/schemas/ShapInteractions'
                  smoothgrad: '#/components/schemas/SmoothGrad'
                propertyName: method
              oneOf:
              - $ref: '#/components/schemas/Permutation'
              - $ref: '#/components/schemas/ModelReliance'
              - $ref: '#/components/schemas/ConditionalPermutation'
              - $ref: '#/components/schemas/Sage'
              - $ref: '#/components/schemas/Shap'
              - $ref: '#/components/schemas/ShapInteractions'
              - $ref: '#/components/schemas/PartialDependence'
              - $ref: '#/components/schemas/Ale'
              - $ref: '#/components/schemas/Coefficients'
              - $ref: '#/components/schemas/Impurity'
              - $ref: '#/components/schemas/DropColumn'
              - $ref: '#/components/schemas/NullImportance'
              - $ref: '#/components/schemas/Lime'
              - $ref: '#/components/schemas/Occlusion'
              - $ref: '#/components/schemas/Saliency'
              - $ref: '#/components/schemas/SmoothGrad'
              - $ref: '#/components/schemas/IntegratedGradients'
              - $ref: '#/components/schemas/GradientShap'
              - $ref: '#/components/schemas/DeepLift'
              - $ref: '#/components/schemas/DeepShap'
              - $ref: '#/components/schemas/Lrp'
              - $ref: '#/components/schemas/GradCam'
              - $ref: '#/components/schemas/AttentionRollout'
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
          description: 'Sorted by mean, largest first. For a local method, mean absolute values: of over
            10,000

            features, the first 100.'
          default: []
        neutral:
          type: number
          title: Neutral
          description: 'The importance of a feature that does not matter: 0, or 1 for a ratio.'
          default: 0.0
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
        r2:
          anyOf:
          - type: number
          - type: 'null'
          title: R2
          description: How well the fit behind `coefficients` does, on the rows that it was made from.
        additivity_error:
          anyOf:
          - type: number
          - type: 'null'
          title: Additivity Error
          description: The largest gap between a row's base value plus its values, and its prediction.
        strongest_pairs:
          anyOf:
          - items:
              $ref: '#/components/schemas/Interaction'
            type: array
          - type: 'null'
          title: Strongest Pairs
          description: 'For interactions: the largest, first to last.'
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
      type: object
      required:
      - method
      title: JobResult
      description: One method's answer under one scorer.
    Lime:
      properties:
        method:
          type: string
          const: lime
          title: Method
          default: lime
        baseline:
          anyOf:
          - type: string
            enum:
            - zeros
            - mean
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: 0.0
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Baseline
          description: 'The reference: zeros; mean (the mode for categories); a row''s number; or several
            rows, by

            their numbers or a dataset''s id, whose answers are averaged. Default: mean for tables, zeros

            for images and embeddings.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        scale:
          type: string
          enum:
          - margin
          - output
          title: Scale
          description: output explains values and probabilities; margin, what goes into the link.
          default: output
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The one class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: every class for a table; each row''s top class for images and tokens.'
        patch:
          anyOf:
          - type: integer
            minimum: 1.0
          - items:
              type: integer
              minimum: 1.0
            type: array
            minItems: 1
          - type: 'null'
          title: Patch
          description: 'For images: a patch''s side, through all channels; or its size along each of the
            input''s

            axes. Default: an eighth of each side.'
        mask_token:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 0.0
          - type: 'null'
          title: Mask Token
          description: 'For token ids: the id that stands for a token that is taken away. Default: 0.'
        neighbourhood:
          anyOf:
          - type: string
            enum:
            - quartiles
            - gaussian
            - masks
          - type: 'null'
          title: Neighbourhood
          description: 'quartiles compares the row''s quartile of each feature with the others; gaussian
            gives

            slopes; masks replaces parts by the `baseline`. Default: quartiles, but masks for images,

            tokens and `groups`, or with a `baseline`.'
        n_samples:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 10.0
          - type: 'null'
          title: N Samples
          description: 'How many made-up rows the fit rests on. Default: 5,000, or 1,000 with masks.'
        max_features:
          type: integer
          minimum: 1.0
          title: Max Features
          description: How many terms each row's fit keeps. The others get 0.
          default: 10
        kernel_width:
          anyOf:
          - type: number
            maximum: 1000000.0
            minimum: 0.001
          - type: 'null'
          title: Kernel Width
          description: 'How fast a made-up row''s weight falls with its distance. Default: 0.75 × √features,
            or

            0.25 with masks, whose distance is the cosine''s.'
      additionalProperties: false
      type: object
      title: Lime
      description: A sparse linear model that mimics the model around each row.
    Lrp:
      properties:
        method:
          type: string
          const: lrp
          title: Method
          default: lrp
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            const: margin
          - type: 'null'
          title: Scale
          description: Relevance starts before a last softmax or sigmoid, if there is one.
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
        rule:
          type: string
          enum:
          - zero
          - epsilon
          - gamma
          title: Rule
          description: 'For dense and convolutional layers. epsilon damps weak units; gamma favours positive

            weights.'
          default: epsilon
        epsilon:
          type: number
          minimum: 0.0
          title: Epsilon
          description: What the epsilon rule adds to the size of each unit's sum.
          default: 1.0e-06
        gamma:
          type: number
          minimum: 0.0
          title: Gamma
          description: The share by which the gamma rule raises positive weights.
          default: 0.25
      additionalProperties: false
      type: object
      title: Lrp
      description: A network's output, handed back layer by layer in proportion to what each unit added.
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
    ModelReliance:
      properties:
        method:
          type: string
          const: model_reliance
          title: Method
          default: model_reliance
        compare:
          type: string
          enum:
          - difference
          - ratio
          title: Compare
          description: 'ratio divides the loss after by the baseline loss, so 1 means no reliance. It
            needs

            scorers that are losses (neg_...).'
          default: difference
        intervals:
          type: boolean
          title: Intervals
          description: Whether to give 95% confidence intervals, p-values and q-values.
          default: true
      additionalProperties: false
      type: object
      title: ModelReliance
      description: 'How much the loss rises when each row takes each other row''s value of a feature in
        turn:

        permutation importance without the randomness.'
    NullImportance:
      properties:
        method:
          type: string
          const: null_importance
          title: Method
          default: null_importance
        learner:
          type: string
          enum:
          - random_forest
          - extra_trees
          - decision_tree
          - linear
          title: Learner
          description: 'The scikit-learn estimator. Trees give their impurity importances, and linear
            its

            standardized coefficients.'
          default: random_forest
        n_shuffles:
          type: integer
          minimum: 1.0
          title: N Shuffles
          description: How many times to refit on shuffled labels. No p-value is below 1 / (n_shuffles
            + 1).
          default: 100
      additionalProperties: false
      type: object
      title: NullImportance
      description: 'Whether a learner finds a feature more important than it does when the labels are

        shuffled. The learner is fitted here, so this describes the data and not the model.'
    Occlusion:
      properties:
        method:
          type: string
          const: occlusion
          title: Method
          default: occlusion
        baseline:
          anyOf:
          - type: string
            enum:
            - zeros
            - mean
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: 0.0
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Baseline
          description: 'The reference: zeros; mean (the mode for categories); a row''s number; or several
            rows, by

            their numbers or a dataset''s id, whose answers are averaged. Default: mean for tables, zeros

            for images and embeddings.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'Default: margin wherever a link follows it, and otherwise output.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The one class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: every class for a table; each row''s top class for images and tokens.'
        patch:
          anyOf:
          - type: integer
            minimum: 1.0
          - items:
              type: integer
              minimum: 1.0
            type: array
            minItems: 1
          - type: 'null'
          title: Patch
          description: 'For images: a patch''s side, through all channels; or its size along each of the
            input''s

            axes. Default: an eighth of each side.'
        mask_token:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 0.0
          - type: 'null'
          title: Mask Token
          description: 'For token ids: the id that stands for a token that is taken away. Default: 0.'
        stride:
          anyOf:
          - type: integer
            minimum: 1.0
          - items:
              type: integer
              minimum: 1.0
            type: array
            minItems: 1
          - type: 'null'
          title: Stride
          description: 'For images: how far apart the patches start, as for `patch`. A pixel gets the
            mean of the

            patches that cover it. Default: they do not overlap.'
      additionalProperties: false
      type: object
      title: Occlusion
      description: How far a prediction drops when one feature, patch or token gives way to a baseline.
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
    PartialDependence:
      properties:
        method:
          type: string
          const: partial_dependence
          title: Method
          default: partial_dependence
        scale:
          type: string
          enum:
          - margin
          - output
          title: Scale
          description: output draws values and probabilities; margin, what goes into the link, such as
            log-odds.
          default: output
        ice:
          type: boolean
          title: Ice
          description: Keep each row's own curve too.
          default: false
        pairs:
          anyOf:
          - items:
              prefixItems:
              - type: string
              - type: string
              type: array
              maxItems: 2
              minItems: 2
            type: array
            minItems: 1
            uniqueItems: true
          - type: 'null'
          title: Pairs
          description: 'Pairs of features to draw as surfaces. Single features are then drawn only if
            `only` names

            them.'
        grid_resolution:
          anyOf:
          - type: integer
            maximum: 1000.0
            minimum: 2.0
          - type: 'null'
          title: Grid Resolution
          description: 'The most points a feature gets. Default: 100, or 20 in a pair.'
        percentiles:
          prefixItems:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: number
            maximum: 1.0
            minimum: 0.0
          type: array
          maxItems: 2
          minItems: 2
          title: Percentiles
          description: Where the grid starts and ends, for a feature with more values than points.
          default:
          - 0.05
          - 0.95
        grid:
          anyOf:
          - additionalProperties:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
              type: array
              maxItems: 1000
              minItems: 1
              uniqueItems: true
            type: object
          - type: 'null'
          title: Grid
          description: 'Your own points for some features, as {"feature": [values]}.'
      additionalProperties: false
      type: object
      title: PartialDependence
      description: The mean prediction as a feature, or a pair, is set to each value of a grid.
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
          description: 'ratio divides the loss after by the baseline loss, so 1 means no reliance. It
            needs

            scorers that are losses (neg_...).'
          default: difference
        intervals:
          type: boolean
          title: Intervals
          description: Whether to give 95% confidence intervals, p-values and q-values.
          default: true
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
    Sage:
      properties:
        method:
          type: string
          const: sage
          title: Method
          default: sage
        background:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Background
          description: 'The rows that stand in for absent features: their numbers from 0, how many to
            sample, all,

            or the id of a dataset, which is used whole. Default: a seeded sample of 100.'
        tolerance:
          type: number
          exclusiveMaximum: 1.0
          exclusiveMinimum: 0.0
          title: Tolerance
          description: Stop once every standard error is below this share of the largest value.
          default: 0.02
        max_samples:
          type: integer
          maximum: 100000000.0
          minimum: 1024.0
          title: Max Samples
          description: Stop in any case after this many samples, each of one row and one order of the
            features.
          default: 100000
      additionalProperties: false
      type: object
      title: Sage
      description: Each feature's fair share of the score that the model gains over knowing no feature.
    Saliency:
      properties:
        method:
          type: string
          const: saliency
          title: Method
          default: saliency
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
        absolute:
          type: boolean
          title: Absolute
          description: Whether to drop the gradient's sign.
          default: true
      additionalProperties: false
      type: object
      title: Saliency
      description: How steeply a network's output changes with each input value.
    Shap:
      properties:
        method:
          type: string
          const: shap
          title: Method
          default: shap
        background:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Background
          description: 'The rows that stand in for absent features: their numbers from 0, how many to
            sample, all,

            or the id of a dataset, which is used whole. Default: a seeded sample of 100.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'Default: the margin, such as log-odds, wherever a link follows it, and else the
            output.'
        perturbation:
          type: string
          enum:
          - interventional
          - path_dependent
          title: Perturbation
          description: 'How a feature is left out. interventional gives it the background''s values. path_dependent,

            for trees, splits a row between the branches as the background divides there; that background

            is by default all the rows.'
          default: interventional
        algorithm:
          type: string
          enum:
          - auto
          - tree
          - linear
          - exact
          - kernel
          - permutation
          - partition
          title: Algorithm
          description: 'tree, linear and exact give exact values; kernel and permutation estimate them;
            partition

            gives Owen values over clusters of correlated features. auto takes the first that suits.'
          default: auto
        n_samples:
          anyOf:
          - type: integer
            maximum: 16777216.0
            minimum: 4.0
          - type: 'null'
          title: N Samples
          description: 'The most coalitions to ask about for each row, where they are sampled. Default:
            2,048 and

            two for each feature.'
      additionalProperties: false
      type: object
      title: Shap
      description: 'How much each feature adds to single predictions, as Shapley values: they sum to the
        gap

        between a row''s prediction and the background''s mean.'
    ShapInteractions:
      properties:
        method:
          type: string
          const: shap_interactions
          title: Method
          default: shap_interactions
        background:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: string
            pattern: ^dataset_\w+$
          - type: 'null'
          title: Background
          description: 'The rows that stand in for absent features: their numbers from 0, how many to
            sample, all,

            or the id of a dataset, which is used whole. Default: a seeded sample of 100.'
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'Default: the margin, such as log-odds, wherever a link follows it, and else the
            output.'
        perturbation:
          type: string
          enum:
          - interventional
          - path_dependent
          title: Perturbation
          description: 'How a feature is left out. interventional gives it the background''s values. path_dependent,

            for trees, splits a row between the branches as the background divides there; that background

            is by default all the rows.'
          default: interventional
      additionalProperties: false
      type: object
      title: ShapInteractions
      description: 'For trees: how much each pair of features adds to single predictions beyond what the
        two add

        apart (Lundberg et al. 2020). A feature''s terms sum to its SHAP value.'
    SmoothGrad:
      properties:
        method:
          type: string
          const: smoothgrad
          title: Method
          default: smoothgrad
        rows:
          anyOf:
          - items:
              type: integer
              exclusiveMaximum: 9.223372036854776e+18
              minimum: 0.0
            type: array
            minItems: 1
          - type: integer
            minimum: 1.0
          - type: string
            const: all
          - type: 'null'
          title: Rows
          description: 'The rows to explain: their numbers from 0, how many to sample, or all. Default:
            a seeded

            sample, whose size the result states.'
        tokens:
          anyOf:
          - type: string
          - type: 'null'
          title: Tokens
          description: 'An array of the dataset with the tokens as text, to carry into the result. Default:
            the

            array named tokens, if there is one.'
        explained_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Explained Class
          description: 'The class to explain or, where the outputs have no labels, an output''s number
            from 0.

            Default: each row''s predicted class; the positive class, for a model with a single score.'
        scale:
          anyOf:
          - type: string
            enum:
            - margin
            - output
          - type: 'null'
          title: Scale
          description: 'margin explains the value before a last softmax or sigmoid, and output the value
            after it.

            Default: whichever the model gives.'
        hold:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Hold
          description: 'Model inputs that keep the row''s values and get no attribution. Default: the
            masks and

            token types beside an input of token ids.'
        absolute:
          type: boolean
          title: Absolute
          description: Whether to drop each gradient's sign before averaging.
          default: true
        noise_samples:
          type: integer
          maximum: 1000000.0
          minimum: 1.0
          title: Noise Samples
          description: How many noisy copies.
          default: 50
        noise:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Noise
          description: 'The noise''s standard deviation, in the input''s units. Default: a tenth of the
            range of each

            column of a table, or of all the values of an image or embedding.'
      additionalProperties: false
      type: object
      title: SmoothGrad
      description: Saliency, averaged over noisy copies of the row.
    TableDescription:
      properties:
        columns:
          items:
            type: string
          type: array
          title: Columns
          description: The names that a request may use. An array of a tensor file counts as one.
      type: object
      required:
      - columns
      title: TableDescription
      description: What a table's header says.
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
          description: The table's columns, in the model's order. An array of over 10,000 stands for its
            own.
        inputs:
          additionalProperties:
            items:
              type: string
            type: array
          type: object
          title: Inputs
          description: The columns that fill each model input.
        shapes:
          additionalProperties:
            items:
              type: integer
            type: array
          type: object
          title: Shapes
          description: The shape that one row's columns take in each input.
          default: {}
        groups:
          additionalProperties:
            items:
              type: string
            type: array
          type: object
          title: Groups
          description: The columns that are scored as one.
          default: {}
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
