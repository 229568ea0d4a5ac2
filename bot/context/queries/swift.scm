(function_declaration "func" . (simple_identifier) @name) @function
(protocol_function_declaration "func" . (simple_identifier) @name) @function
(init_declaration "init" @name) @function
(class_declaration name: (type_identifier) @name) @type
(protocol_declaration name: (type_identifier) @name) @type
(typealias_declaration "typealias" . (type_identifier) @name) @type
; An extension.
(class_declaration name: (user_type) @name) @block
(enum_entry name: (simple_identifier) @name) @field
(property_declaration name: (pattern (simple_identifier) @name)) @value

(import_declaration) @import
(comment) @comment
(multiline_comment) @comment
(line_str_text) @string
