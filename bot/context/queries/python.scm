(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @type
(assignment left: (identifier) @name) @value
(assignment left: (attribute attribute: (identifier) @name)) @assigned

(import_statement) @import
(import_from_statement) @import
(comment) @comment
(string_content) @string
