- &scan-calib
  id: scan-calib
  name: trtguard scan-calib
  description: Refuse calibration data that holds personal data or cannot be scanned.
  # A commit may touch only files that trtguard.toml excludes.
  entry: trtguard scan-calib --allow-empty
  language: python
  # Every file in a folder whose name says that it holds calibration or evaluation data, and data
  # files whose own name says so. Code and documents are left to other hooks.
  files: |-
    (?xi)
      (
        (?<![a-z])
        (
          (calib(ration|raci[oó]n|razione|rage|ração)?s?|kalibr(ier(ung)?|atie|acja)|[eé]talonnage)
            ([_.\ -]?(dat(a|en|os|i)(sets?)?|sets?|images?|imgs?|bilder|samples?|inputs?|batch(es)?))?
          | (cali?|eval(uation)?|ptq|qat|int8|fp8|quant(i[sz](e|ed|ation))?|representative)
            [_.\ -]?(data(sets?)?|sets?|images?|imgs?|samples?|inputs?|batch(es)?)
        )
        (?![a-z])
        | 校[准準] | [标標]定 | (量化|评估|評估)(数据|數據|資料|图|圖|样本|樣本|集)
      )
      [^/]*
      (
        /
        | \.(csv|tsv|txt|list|jsonl?|ndjson|xlsx|parquet|arrow|feather|np[yz]|safetensors|h5|hdf5
          |pb|pth?|pkl|bin|raw|tfrecords?([.-][^/]*)?|jpe?g|png|bmp|gif|webp|tiff?|p[gp]m|hei[cf]
          |dcm|nii|wav|flac|mp4|mov|mkv|webm|avi|zip|tar|t?gz|bz2|xz|t?zst)$
      )
  exclude: (?i)\.(py|pyi|sh|c|cc|cpp|cu|h|hpp|md|rst)$
  types: []
  types_or: [file, symlink]
  # trtguard starts its own workers, and one process loads each model once.
  require_serial: true

- &scan-model
  id: scan-model
  name: trtguard scan-model
  description: Refuse ONNX models that hold personal data or cannot be scanned.
  entry: trtguard scan-model --allow-empty
  language: python
  files: (?i)\.onnx([._]data)?$
  require_serial: true

# The same two with the slim install's scan extra, which has no TensorRT and no NVIDIA package.
- <<: *scan-calib
  id: scan-calib-slim
  entry: packaging/slim/hook.py scan-calib --allow-empty
  language: script

- <<: *scan-model
  id: scan-model-slim
  entry: packaging/slim/hook.py scan-model --allow-empty
  language: script
