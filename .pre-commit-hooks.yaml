- id: scan-calib
  name: trtguard scan-calib
  description: Refuse calibration data that holds personal data or cannot be scanned.
  # A commit may touch only files that trtguard.toml excludes.
  entry: trtguard scan-calib --allow-empty
  language: python
  # Every file in a folder with a word such as calib, calibration or eval_data in its name, and
  # data files with calib in their own. Code and documents are left to other hooks.
  files: |-
    (?xi)
      (^|[/_.\ -])(calib(ration)?s?([_.\ -]?(data(sets?)?|sets?|images?|samples?))?
        |eval(uation)?[_.\ -]?(data(sets?)?|sets?|images?|samples?))([_.\ \d-][^/]*)?/
      | 校准[^/]*/
      | (^|[/_.\ -])calib(ration)?(?![a-z])[^/]*
        \.(csv|tsv|txt|jsonl?|xlsx|parquet|np[yz]|safetensors|h5|hdf5|pb|pth?|tfrecords?([.-][^/]*)?
          |mp4|mov|mkv|webm|avi|zip|tar|t?gz|t?zst)$
  exclude: (?i)\.(py|pyi|sh|c|cc|cpp|cu|h|hpp|md|rst)$
  types: []
  types_or: [file, symlink]
  # trtguard starts its own workers, and one process loads each model once.
  require_serial: true

- id: scan-model
  name: trtguard scan-model
  description: Refuse ONNX models that hold personal data or cannot be scanned.
  entry: trtguard scan-model --allow-empty
  language: python
  files: (?i)\.onnx([._]data)?$
  require_serial: true
