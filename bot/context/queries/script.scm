; What JavaScript and TypeScript share.
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(class_declaration name: (_) @name) @type
(class name: (_) @name) @type
(variable_declarator name: (identifier) @name) @value
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression property: (_) @name)
    right: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression object: (this) property: (_) @name)) @assigned
(export_statement "default" @name value: [(object) (arrow_function) (function_expression) (call_expression)]) @value
(arrow_function) @closure
(function_expression) @closure

(import_statement) @import
(comment) @comment
(string_fragment) @string
(variable_declarator value: (call_expression function: (identifier) @_callee) (#eq? @_callee "require")) @import
