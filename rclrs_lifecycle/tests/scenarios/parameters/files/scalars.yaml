# How ROS types what people write. It is not what YAML 1.1 or 1.2 says.
/**:
  ros__parameters:
    true_words: [y, Y, yes, Yes, YES, true, True, TRUE, on, On, ON]
    false_words: [n, N, no, No, NO, false, False, FALSE, off, Off, OFF]
    near_words: [tRUE, oN, null, ~, None, -, +, ., e3, 1e, 0x, --1, +-1, 0x-1, 0x+1, -.nan]
    integers: [0, -0, +7, -7, 010, -010, 0x1F, -0X1f, 9223372036854775807, -9223372036854775808]
    doubles: [1.0, 1., .5, -.5, 1e-3, 1E3, +2.5e+2, 08, 0e999, 9223372036854775808, 2.3e-308]
    infinities: [.inf, -.inf, +.Inf, .INF, inf, -Infinity]
    not_numbers: [.nan, .NaN, nan, NAN]
    near_numbers: [1_000, 0b11, 0o17, 1.2.3, 1.0f, 12e4567, 1e-999, 1e-310, 2024-01-02, 50%]
    decimal_comma: 0,5
    sexagesimal: 12:30
    single_quoted: '1.0'
    double_quoted: "true"
    empty_text: ""
    tagged_text: !!str 12
    tuple: !!python/tuple [1, 2]
    anchored: &unused 3
    escapes: "a\tb\u00e9"
    accents: café °
    path: /dev/ttyUSB0 # a comment
    tight_comment: "odom"#"map"
    footprint: "[ [0.2, 0.2],
    [0.2, -0.2] ]"
    unindented: [1,
    2
    ]
    block_list:
    - a
    - b
    literal: |
      two
      lines
    folded_number: >-
      5
    twice: 1
    twice: 2
    dotted.name: 1
    with/slash: 2
    GridBased:
      tolerance: 0.5
      inner: {deep: {er: true}, 7: seven}
      after: 1
    last: 1
