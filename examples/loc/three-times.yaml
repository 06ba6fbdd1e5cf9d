name: three-times
description: Every second, three times in all
repeatInterval:
  type: TimeUnit
  payload:
    count: 1
    unit: Second
    repeatCount: 3
