export default [['Gradients.', /_backward$/]];
